package match

import (
	"slices"
	"strings"
)

// ownNames are what a hosts file says about its own machine, above the names that it lists.
var ownNames = []string{
	"localhost", "localhost.localdomain", "local", "broadcasthost", "0.0.0.0",
	"localhost4", "localhost4.localdomain4", "localhost6", "localhost6.localdomain6",
	"ip6-localhost", "ip6-loopback", "ip6-localnet", "ip6-mcastprefix",
	"ip6-allnodes", "ip6-allrouters", "ip6-allhosts",
}

// SplitLine returns the keys in one line of a plain list or a hosts file, for [Kind.ParseRow].
func (k Kind) SplitLine(line string) []string {
	words := strings.Fields(line)
	if comment := slices.IndexFunc(words, startsComment); comment >= 0 {
		words = words[:comment]
	}
	// Lists for ad blockers have a title in brackets, and comments of their own.
	if len(words) == 0 || words[0][0] == '!' || strings.HasPrefix(words[0], "[Adblock") {
		return nil
	}
	return grammars[k].splitWords(words)
}

func startsComment(word string) bool { return word[0] == '#' || word[0] == ';' || word == "//" }

// networksIn keeps the words together, since a range may have spaces around its hyphen.
func networksIn(words []string) []string { return []string{joinUncommented(words)} }

// domainsIn takes a # inside a word for a comment only in a hosts file. Elsewhere example.com##.ad
// would become a row for example.com.
func domainsIn(words []string) []string {
	if len(words) == 1 || !isAddress(words[0]) {
		return []string{strings.Join(words, " ")}
	}
	names := strings.Fields(joinUncommented(words[1:]))
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(ownNames, strings.ToLower(name)) })
}

func joinUncommented(words []string) string {
	text, _, _ := strings.Cut(strings.Join(words, " "), "#")
	return text
}

package match

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// Limits of the domain name system, in bytes of ASCII.
const (
	maxLabel = 63
	maxName  = 253
	// maxHost bounds a name before it is encoded, which takes time with the square of its length.
	maxHost = 4 * 3 * maxName
)

var (
	errNoHost     = errors.New("it is not a domain name, or a URL with a host")
	errNotName    = errors.New("it has a character that no domain name has")
	errNotIDN     = errors.New("it is not a valid international domain name")
	errEmptyLabel = errors.New("it has two dots in a row, or nothing but dots")
	errLongName   = errors.New("a domain name has at most 253 characters, and 63 between two dots")
	errWildcard   = errors.New("it has a wildcard: write example.com, which covers that name and all below it")
	errAdblock    = errors.New("it is an ad blocker's rule, and of those only ||example.com^ stands for a whole domain")
	errEmail      = errors.New("it is an email address: write the domain alone to cover all of it")
	errAddress    = errors.New("it is an IP address or a network, not a domain")
	errWords      = errors.New("it has several words: write one domain a line, with # before a comment")
	errWholeHost  = errors.New("is reduced to its host, as is any other URL, so it covers the whole site")
	errTopLevel   = errors.New("covers a whole top-level domain, as does any other name without a dot")

	scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	port   = regexp.MustCompile(`:\d*$`)

	adblockDomain = regexp.MustCompile(`^\|\|([^|^$/]+)\^\|?$`)
	// adblockRule matches exceptions, anchors, patterns, options and rules that hide part of a page.
	adblockRule = regexp.MustCompile(`^(@@|\||/[^/])|[$^]|#[@?%]*#`)

	// international maps names as browsers do, which allow _ and a hyphen anywhere.
	international = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false),
		idna.CheckHyphens(false))
)

// The point of a name is its labels from the last to the first, each followed by a dot. So the points
// of a domain's names are those that start with its own.
func namePoint(name string) string { return reverseLabels(name) + "." }

// nameAt undoes [namePoint].
func nameAt(point string) string { return reverseLabels(strings.TrimSuffix(point, ".")) }

func reverseLabels(name string) string {
	labels := strings.Split(name, ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".")
}

// parseHostKey also takes a URL whose host is an address, which no row covers.
func parseHostKey(text string) (string, error) {
	host, _, err := splitURL(text)
	if err != nil {
		return "", err
	}
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && address.Is6() {
		return namePoint("[" + address.WithZone("").StringExpanded() + "]"), nil
	}
	name, err := normalName(host)
	if err != nil {
		return "", err
	}
	return namePoint(name), nil
}

func parseDomain(text string) (Span, error) {
	if rule := adblockDomain.FindStringSubmatch(text); rule != nil {
		text = rule[1]
	}
	if err := checkRowSyntax(text); err != nil {
		return Span{}, err
	}
	host, _, err := splitURL(text)
	if err != nil {
		return Span{}, err
	}
	if isAddress(strings.Trim(host, "[]")) {
		return Span{}, errAddress
	}
	name, err := normalName(host)
	if err != nil {
		return Span{}, err
	}
	if last := name[strings.LastIndexByte(name, '.')+1:]; strings.Trim(last, "0123456789") == "" {
		return Span{}, errAddress
	}
	point := namePoint(name)
	return spanThrough(point, point), nil
}

// checkRowSyntax refuses what has a host in it, but does not stand for that host.
func checkRowSyntax(text string) error {
	switch {
	case !strings.ContainsFunc(text, foreignToNames):
		return nil
	case strings.ContainsFunc(text, unicode.IsSpace):
		return errWords
	case scheme.MatchString(text):
		return nil
	case adblockRule.MatchString(text):
		return errAdblock
	case strings.Contains(text, "@"):
		return errEmail
	case LooksLikeNetwork(text):
		return errAddress
	}
	return nil
}

// splitURL finds the host where a browser would, and returns what follows its port too. The scheme
// may be missing.
func splitURL(text string) (host, rest string, err error) {
	start := len(scheme.FindString(text))
	host = text[start:]
	if end := strings.IndexAny(host, `/\?#`); end >= 0 {
		host, rest = host[:end], host[end:]
	}
	host = host[strings.LastIndexByte(host, '@')+1:]
	if strings.Count(host, ":") == 1 || strings.Contains(host, "]:") {
		host = port.ReplaceAllString(host, "")
	}

	mistypedScheme := start == 0 && rest != "" && !strings.ContainsAny(host, ".。")
	if host == "" || mistypedScheme {
		return "", "", errNoHost
	}
	return host, rest, nil
}

// normalName returns a host in lower-case ASCII, without a dot at either end.
func normalName(host string) (string, error) {
	name, err := toASCII(host)
	if err != nil {
		return "", err
	}
	name = strings.TrimSuffix(strings.TrimPrefix(name, "."), ".")
	switch {
	case strings.Contains(name, "*"):
		return "", errWildcard
	case strings.ContainsFunc(name, foreignToNames):
		return "", errNotName
	case len(name) > maxName:
		return "", errLongName
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" {
			return "", errEmptyLabel
		}
		if len(label) > maxLabel {
			return "", errLongName
		}
	}
	return name, nil
}

// toASCII does not decode labels that are ASCII already: a name that resolves must be found, whatever
// follows its xn--.
func toASCII(host string) (string, error) {
	if len(host) > maxHost {
		return "", errLongName
	}
	host, err := url.PathUnescape(host)
	if err != nil || !utf8.ValidString(host) {
		return "", errNotName
	}
	if !strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(host), nil
	}
	name, err := international.ToASCII(host)
	if err != nil {
		return "", errNotIDN
	}
	return name, nil
}

func foreignToNames(r rune) bool {
	allowed := 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
	return !allowed
}

func domainCaveat(text string, s Span) error {
	if strings.Count(s.First, ".") == 1 {
		return errTopLevel
	}
	if _, rest, _ := splitURL(text); len(rest) > 1 && rest[0] != '#' {
		return errWholeHost
	}
	return nil
}

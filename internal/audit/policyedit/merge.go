package policyedit

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// same reports whether two trees hold the same values, whatever their style and comments.
func same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
}

// merge carries the difference between before and after into the user's tree.
func merge(user, before, after *yaml.Node) {
	if same(before, after) {
		return
	}
	switch {
	case user.Kind == yaml.MappingNode && len(user.Content) > 0:
		mergeMapping(user, before, after)
	case user.Kind == yaml.SequenceNode && len(user.Content) == len(before.Content) && len(user.Content) > 0:
		mergeSequence(user, before, after)
	default:
		replace(user, after)
	}
}

// replace gives the user's node another value, and keeps its comments.
func replace(user, value *yaml.Node) {
	user.Kind = value.Kind
	user.Style = value.Style
	user.Tag = value.Tag
	user.Value = value.Value
	user.Content = value.Content
	user.Alias = nil

	// A block has no line of its own for a comment.
	if len(user.Content) > 0 && user.Style&yaml.FlowStyle == 0 {
		user.Content[0].HeadComment = user.LineComment
		user.LineComment = ""
	}
}

// find returns the index of a key in a mapping's content, or -1. Its value comes next.
func find(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func mergeMapping(user, before, after *yaml.Node) {
	next := 0 // where a new key goes: after the key that precedes it in the format
	for i := 0; i < len(after.Content); i += 2 {
		key, value := after.Content[i], after.Content[i+1]
		old := new(yaml.Node)
		if at := find(before, key.Value); at >= 0 {
			old = before.Content[at+1]
		}
		if at := find(user, key.Value); at >= 0 {
			merge(user.Content[at+1], old, value)
			next = at + 2
		} else if !same(old, value) {
			user.Content = slices.Insert(user.Content, next, key, value)
			next += 2
		}
	}

	for i := 0; i < len(before.Content); i += 2 {
		key := before.Content[i].Value
		if at := find(user, key); at >= 0 && find(after, key) < 0 {
			keepComments(user, at)
			user.Content = slices.Delete(user.Content, at, at+2)
		}
	}
}

// keepComments moves the comments of a key that is about to go above a neighbour.
func keepComments(mapping *yaml.Node, at int) {
	if len(mapping.Content) == 2 {
		return
	}
	key, value := mapping.Content[at], mapping.Content[at+1]
	heir := mapping.Content[(at+2)%len(mapping.Content)]
	for _, comment := range []string{key.FootComment, value.LineComment, key.LineComment, key.HeadComment} {
		if comment != "" && heir.HeadComment != "" {
			comment += "\n"
		}
		heir.HeadComment = comment + heir.HeadComment
	}
}

// mergeSequence pairs entries by position: edits change and append entries,
// and remove none from the middle.
func mergeSequence(user, before, after *yaml.Node) {
	common := min(len(before.Content), len(after.Content))
	for i := range common {
		merge(user.Content[i], before.Content[i], after.Content[i])
	}
	user.Content = append(user.Content[:common], after.Content[common:]...)
}

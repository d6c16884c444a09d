// Package policyedit changes a policy's text and keeps the user's comments,
// order and spelling wherever the change does not reach.
package policyedit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/filelock"
)

// ErrSigned means that the text is a signed policy, which no edit can keep valid.
var ErrSigned = errors.New("a signed policy cannot be edited: edit the policy that it was made from, and sign again")

// File applies a change to a policy file. Edits run one at a time, and a crash
// leaves the old file or the new.
func File(path string, change func(*policyfile.Document) error) error {
	lock, err := filelock.WaitDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer lock.Close()
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if text, err = Text(text, change); err != nil {
		return err
	}
	return atomicfile.WriteFile(path, text, info.Mode().Perm())
}

// Text applies a change to a policy's text.
func Text(text []byte, change func(*policyfile.Document) error) ([]byte, error) {
	if policyfile.IsSigned(text) {
		return nil, ErrSigned
	}
	doc, err := policyfile.Parse(text)
	if err != nil {
		return nil, err
	}
	var user, before, after yaml.Node
	// The YAML library reads the CR of a CRLF as a blank line inside comments.
	if err := errors.Join(yaml.Unmarshal(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), &user), before.Encode(doc)); err != nil {
		return nil, err
	}
	if err := change(doc); err != nil {
		return nil, err
	}
	if err := errors.Join(doc.Validate(), after.Encode(doc)); err != nil {
		return nil, err
	}
	if same(&before, &after) {
		return text, nil
	}
	merge(user.Content[0], &before, &after)
	edited, err := policyfile.Encode(&user)
	if err != nil {
		return nil, err
	}
	// Through an alias, an edit could reach more entries than it should.
	var result yaml.Node
	if doc, err = policyfile.Parse(edited); err != nil {
		return nil, fmt.Errorf("the edit would spoil the policy, so make it by hand: %w", err)
	}
	if result.Encode(doc) != nil || !same(&result, &after) {
		return nil, errors.New("the entry uses YAML anchors or aliases, so make this edit by hand")
	}
	return edited, nil
}

func same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
}

// merge carries the difference between before and after into the user's tree.
func merge(user, before, after *yaml.Node) {
	switch {
	case same(before, after):
	case user.Kind == yaml.MappingNode && len(user.Content) > 0:
		mergeMapping(user, before, after)
	case user.Kind == yaml.SequenceNode && len(user.Content) == len(before.Content) && len(user.Content) > 0:
		mergeSequence(user, before, after)
	default:
		user.Kind, user.Style, user.Tag, user.Value, user.Content, user.Alias = after.Kind, after.Style, after.Tag, after.Value, after.Content, nil
		if len(user.Content) > 0 && user.Style&yaml.FlowStyle == 0 { // a block has no line of its own for a comment
			user.Content[0].HeadComment, user.LineComment = user.LineComment, ""
		}
	}
}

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
	key, heir := mapping.Content[at], mapping.Content[(at+2)%len(mapping.Content)]
	for _, comment := range []string{key.FootComment, mapping.Content[at+1].LineComment, key.LineComment, key.HeadComment} {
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

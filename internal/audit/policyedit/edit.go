// Package policyedit writes policies. [New] starts one, [File] and [Text] apply
// a change such as [SetPin] or [AddReference], and [Sign] issues a signed copy.
//
// An edit keeps the user's comments, order and spelling wherever the change
// does not reach, and its result is always a valid policy.
package policyedit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/base/filelock"
)

// ErrSigned means that the text is a signed policy, which no edit can keep valid.
var ErrSigned = errors.New("a signed policy cannot be edited: edit the policy that it was made from, and sign again")

// A Change alters a policy in place. If it fails, nothing is written.
type Change = func(*policyfile.Document) error

// File applies a change to a policy file. Edits run one at a time, and a crash
// leaves the old file or the new.
func File(path string, change Change) error {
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
	edited, err := Text(text, change)
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, edited, info.Mode().Perm())
}

// Text applies a change to a policy's text.
func Text(text []byte, change Change) ([]byte, error) {
	if policyfile.IsSigned(text) {
		return nil, ErrSigned
	}
	doc, err := policyfile.Parse(text)
	if err != nil {
		return nil, err
	}
	// The YAML library reads the CR of a CRLF as a blank line inside comments.
	var user yaml.Node
	if err := yaml.Unmarshal(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), &user); err != nil {
		return nil, err
	}

	before, after, err := apply(doc, change)
	if err != nil {
		return nil, err
	}
	if same(before, after) {
		return text, nil
	}

	merge(user.Content[0], before, after)
	edited, err := policyfile.Encode(&user)
	if err != nil {
		return nil, err
	}
	if err := checkMeaning(edited, after); err != nil {
		return nil, err
	}
	return edited, nil
}

// apply makes the change, and returns the policy's tree before and after it.
func apply(doc *policyfile.Document, change Change) (before, after *yaml.Node, err error) {
	before, after = new(yaml.Node), new(yaml.Node)
	if err := before.Encode(doc); err != nil {
		return nil, nil, err
	}
	if err := change(doc); err != nil {
		return nil, nil, err
	}
	doc.Normalize()
	if err := doc.Validate(); err != nil {
		return nil, nil, err
	}
	if err := after.Encode(doc); err != nil {
		return nil, nil, err
	}
	return before, after, nil
}

// checkMeaning requires that the edited text reads back as the wanted tree.
// Through an alias, an edit could reach more entries than it should.
func checkMeaning(edited []byte, want *yaml.Node) error {
	doc, err := policyfile.Parse(edited)
	if err != nil {
		return fmt.Errorf("the edit would spoil the policy, so make it by hand: %w", err)
	}
	var got yaml.Node
	if err := got.Encode(doc); err != nil || !same(&got, want) {
		return errors.New("the entry uses YAML anchors or aliases, so make this edit by hand")
	}
	return nil
}

package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/receiptfile"
	"github.com/argos/argos/verifier"
)

// ReadReceipts verifies the file at root, or every file under it that is neither
// hidden nor skipped. A file that is no receipt fails the audit if it is root
// itself or ends in .json, and is only noted otherwise.
func ReadReceipts(root string, policy *verifier.Policy, at time.Time, skip func(path string) bool) ([]Receipt, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return readReceipt(root, true, policy, at), nil
	}

	paths, err := visibleFiles(root)
	if err != nil {
		return nil, err
	}
	var receipts []Receipt
	for _, path := range slices.DeleteFunc(paths, skip) {
		// Opening a pipe or a device could block.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			receipts = append(receipts, Receipt{File: path, Foreign: true})
			continue
		}
		expected := strings.EqualFold(filepath.Ext(path), ".json")
		receipts = append(receipts, readReceipt(path, expected, policy, at)...)
	}
	if len(receipts) == 0 {
		return []Receipt{{File: root, Foreign: true}}, nil
	}
	return receipts, nil
}

// visibleFiles lists what is under root, less folders and all that a leading dot hides.
func visibleFiles(root string) ([]string, error) {
	var paths []string
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", root, err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() {
			paths = append(paths, filepath.Join(root, name))
		}
		return nil
	})
	return paths, err
}

// readReceipt returns a receipt for each exchange of a file, or one that says why it failed.
func readReceipt(path string, expected bool, policy *verifier.Policy, at time.Time) []Receipt {
	file, err := receiptfile.Read(path)
	if err != nil {
		foreign := !expected && !errors.Is(err, verifier.ErrFailed)
		return []Receipt{{File: path, Err: err, Foreign: foreign}}
	}

	trust := receiptfile.Trust{Current: policy, Auditor: policy.Auditor()}
	exchanges := file.Exchanges()
	verified, err := file.Verify(trust, at)
	// Publications expire within days, so most receipts outlive theirs.
	var lapsed error
	if errors.Is(err, verifier.ErrExpired) && len(exchanges) > 0 && exchanges[0].Time.Before(at) {
		lapsed = err
		verified, err = file.Verify(trust, exchanges[0].Time)
	}
	if err != nil {
		return []Receipt{{File: path, Err: err}}
	}

	var receipts []Receipt
	for i, x := range exchanges {
		// An audit needs no ciphertext and no key.
		x.Inputs, x.Outputs, x.Secret = nil, nil, nil
		receipts = append(receipts, Receipt{File: path, Exchange: x, Verdict: verified.Verdicts[i], Lapsed: lapsed})
	}
	return receipts
}

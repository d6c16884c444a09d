// Package page makes the static web page that visitors query a server from. `make web` builds
// its scripts, and [Build] adds the server and the auditor's key. The same settings and the same
// release give the same bytes.
package page

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/argos/argos/internal/web/httpwire"
)

const (
	index = "index.html"
	sums  = "SHA256SUMS"
)

// Settings are what a page has built in.
type Settings struct {
	Title string `json:"-"`
	// Server is the server's URL, or those of a fleet's gateways joined by commas.
	Server   string    `json:"server"`
	Auditor  string    `json:"auditor"`
	Datasets []Dataset `json:"datasets"`
}

// A Dataset is one that the page offers.
type Dataset struct {
	Name  string `json:"name"`
	Title string `json:"title,omitempty"`
}

// A Page is files to host in one folder.
type Page struct {
	Files map[string][]byte
	// Policy is the content security policy. The page states it, but that does not bind its
	// worker, so a host should send it as a header too.
	Policy string
	// Digest is the SHA-256 of the file that lists those of all the others.
	Digest [sha256.Size]byte
}

// Build returns the page for these settings.
func Build(s Settings) (*Page, error) {
	if err := checkDatasets(s.Datasets); err != nil {
		return nil, err
	}
	policy, err := securityPolicy(s.Server)
	if err != nil {
		return nil, err
	}
	files, err := readInstalled()
	if err != nil {
		return nil, err
	}
	files[index], err = fill(files[index], s, policy)
	if err != nil {
		return nil, err
	}

	var listing []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		listing = fmt.Appendf(listing, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	files[sums] = listing
	return &Page{Files: files, Policy: policy, Digest: sha256.Sum256(listing)}, nil
}

func checkDatasets(datasets []Dataset) error {
	if len(datasets) == 0 {
		return errors.New("the page offers no dataset")
	}
	for _, d := range datasets {
		if err := httpwire.CheckName(d.Name); err != nil {
			return err
		}
	}
	return nil
}

// policyHost is a host as a content security policy can name it.
var policyHost = regexp.MustCompile(`^[A-Za-z0-9.-]+(:[0-9]+)?$`)

func securityPolicy(servers string) (string, error) {
	var origins []string
	for server := range strings.SplitSeq(servers, ",") {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || !policyHost.MatchString(u.Host) {
			return "", fmt.Errorf("%q is not a server URL for a page: write it like https://argos.example, "+
				"with an ASCII name or an IPv4 address", server)
		}
		origins = append(origins, u.Scheme+"://"+u.Host)
	}
	directives := []string{
		"default-src 'none'",
		"script-src 'self' 'wasm-unsafe-eval'",
		"worker-src 'self'",
		"style-src 'self'",
		"img-src 'self'",
		"connect-src " + strings.Join(origins, " "),
		"base-uri 'none'",
		"form-action 'none'",
	}
	return strings.Join(directives, "; "), nil
}

// CheckInstalled returns the error that [Build] would if the page's scripts are missing.
func CheckInstalled() error {
	_, err := readInstalled()
	return err
}

// readInstalled looks beside this program, and then where a system's package puts the page.
func readInstalled() (map[string][]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	for _, place := range []string{"argos-web", "../share/argos/web"} {
		dir := filepath.Join(filepath.Dir(self), place)
		if _, err := os.Stat(filepath.Join(dir, index)); err == nil {
			return readFolder(dir)
		}
	}
	return nil, errors.New("this installation has no web page: run `make web` in the checkout, or install a release")
}

func readFolder(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func fill(text []byte, s Settings, policy string) ([]byte, error) {
	t, err := template.New(index).Parse(string(text))
	if err != nil {
		return nil, err
	}
	var filled bytes.Buffer
	err = t.Execute(&filled, struct {
		Settings Settings
		Policy   string
	}{s, policy})
	return filled.Bytes(), err
}

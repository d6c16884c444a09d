// Package normalize brings the spellings of a key to one form. [New] returns a
// rule by the name in a dataset's header, so that a client applies the same one
// as the publisher.
//
// A rule's results are part of every commitment made with it. A rule may come
// to accept more spellings, but to change a result needs a new rule name.
package normalize

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/nyaruka/phonenumbers"
	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// The names of the rules. A header holds None as the empty string.
const (
	None  = "none"
	Lower = "lower"
	Email = "email"
	Phone = "phone"
	HIBP  = "hibp"
)

// A Func returns the normal form of a key, which is never empty, or says why it
// has none. Its errors do not quote the key, which may be secret. It is safe for
// concurrent use.
type Func func(key string) (string, error)

// ErrNoCountry says that a phone number is national, and the rule has no region.
var ErrNoCountry = errors.New("it has no known country code: write it with +")

var errEmpty = errors.New("it is empty")

// New returns a rule by name. Phone reads national numbers as those of region,
// an ISO 3166 code such as GB. Without one it takes only international numbers.
func New(rule, region string) (Func, error) {
	if region != "" && rule != Phone {
		return nil, errors.New("a region applies only to the phone rule")
	}
	switch rule {
	case "", None:
		return nonEmpty, nil
	case Lower:
		return func(key string) (string, error) { return nonEmpty(lower(key)) }, nil
	case Email:
		return email, nil
	case Phone:
		region = strings.ToUpper(region)
		if region != "" && !phonenumbers.GetSupportedRegions()[region] {
			return nil, fmt.Errorf("unknown region %q: want a two-letter country code such as GB or US", region)
		}
		return func(key string) (string, error) { return phone(key, region) }, nil
	case HIBP:
		return passwordHash, nil
	}
	return nil, fmt.Errorf("unknown normalisation rule %q: want none, lower, email or phone", rule)
}

func nonEmpty(key string) (string, error) {
	if key == "" {
		return "", errEmpty
	}
	return key, nil
}

func lower(key string) string { return norm.NFC.String(strings.ToLower(strings.TrimSpace(key))) }

// passwordHash returns a password as Have I Been Pwned lists it.
func passwordHash(password string) (string, error) {
	return fmt.Sprintf("%X", sha1.Sum([]byte(password))), nil
}

// email keeps dots and +tags in the local part: only some providers ignore them.
func email(key string) (string, error) {
	key = dropDisplayName(lower(key))
	if key == "" {
		return "", errEmpty
	}
	local, domain, ok := strings.Cut(strings.TrimPrefix(key, "mailto:"), "@")
	domain, err := idna.Lookup.ToASCII(strings.TrimSuffix(domain, "."))
	if !ok || err != nil || domain == "" || !validLocalPart(local) {
		return "", errors.New("it is not one email address")
	}
	return local + "@" + domain, nil
}

// dropDisplayName turns "Name <address>" into the address. It leaves a list of
// such addresses as it is.
func dropDisplayName(key string) string {
	open := strings.LastIndexByte(key, '<')
	if open < 0 || !strings.HasSuffix(key, ">") || strings.Contains(key[:open], ">") {
		return key
	}
	return key[open+1 : len(key)-1]
}

func validLocalPart(local string) bool {
	return local != "" && !strings.ContainsFunc(local, unicode.IsSpace) && !strings.ContainsAny(local, "<>,;")
}

package normalize

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/nyaruka/phonenumbers"
)

var (
	scientific = regexp.MustCompile(`^\+?\d+([.,]\d+)?[eE][+-]?\d+$`)
	decimal    = regexp.MustCompile(`^\+?\d{7,}[.,]0+$`)
	// The parser reads letters as keypad digits, and drops a second number after
	// a slash or comma as an extension. Only this shape reaches it.
	number = regexp.MustCompile(`^(?i)(?:tel:)?'?` +
		`([\p{Nd} +＋()（）./\[\]-]+?)` + // the number
		`(?:[ ,;]*(?:(?:ext\.?|ext=|extension|x|#) *\d{1,20}#?)?` + // an extension,
		`| *[pw][pw\d*#]*)$`) // or what is dialled after a pause

	// parameters end a tel: URI, as in ;ext=5;phone-context=+44 (RFC 3966).
	parameters   = regexp.MustCompile(`(?i)(;[a-z-]+=[^;, ]*)+$`)
	phoneContext = regexp.MustCompile(`(?i);phone-context=([^;]*)`)
	pause        = regexp.MustCompile(`(?i)([\p{Nd}#])\p{Zs}*[,;pw][,;pw\p{Nd}\p{Zs}*#().-]*$`)

	// Until 2019, Mexico's mobile numbers took 1 after +52, and national calls a prefix.
	oldMexican = regexp.MustCompile(`^\+52(?:1|01|044|045)(\d{10})$`)

	errNotOneNumber = errors.New("it is not one phone number")
)

// CutPause drops a dialling pause (a comma, semicolon, p or w) and the digits
// after it, from text that is known to be one phone number.
func CutPause(text string) (before string, found bool) {
	dialled, ending := cutParameters(text)
	before = pause.ReplaceAllString(dialled, "$1")
	return before + ending, before != dialled
}

func cutParameters(text string) (dialled, ending string) {
	ending = parameters.FindString(text)
	return strings.TrimSuffix(text, ending), ending
}

// phone returns the E.164 form, without any extension.
func phone(key, region string) (string, error) {
	key = strings.TrimSpace(strings.Map(plainPunctuation, key))
	if key == "" {
		return "", errEmpty
	}
	if scientific.MatchString(key) || decimal.MatchString(key) {
		return "", errors.New(
			"a spreadsheet has turned this phone number into a decimal number: export the column as text")
	}
	digits, err := dialledDigits(key)
	if err != nil {
		return "", err
	}

	parsed, err := phonenumbers.Parse(digits, region)
	if errors.Is(err, phonenumbers.ErrInvalidCountryCode) && region == "" {
		return "", ErrNoCountry
	}
	if err != nil {
		return "", fmt.Errorf("it is not a phone number: %w", err)
	}
	normal := phonenumbers.Format(parsed, phonenumbers.E164)
	if phonenumbers.IsPossibleNumberWithReason(parsed) == phonenumbers.IS_POSSIBLE {
		return normal, nil
	}
	if old := oldMexican.FindStringSubmatch(normal); old != nil {
		return "+52" + old[1], nil
	}
	return "", fmt.Errorf("it has too few or too many digits for a full number with country code +%d",
		parsed.GetCountryCode())
}

// dialledDigits returns the number alone, after the prefix that its URI gives.
func dialledDigits(key string) (string, error) {
	if strings.HasPrefix(strings.ToLower(key), "tel:") {
		unescaped, err := url.PathUnescape(key)
		if err != nil {
			return "", errNotOneNumber
		}
		key = unescaped
	}
	dialled, ending := cutParameters(key)
	match := number.FindStringSubmatch(dialled)
	if match == nil {
		return "", errNotOneNumber
	}

	digits := match[1]
	context := phoneContext.FindStringSubmatch(ending)
	if context == nil || strings.ContainsAny(digits, "+＋") {
		return digits, nil
	}
	if !strings.HasPrefix(context[1], "+") || strings.Trim(context[1][1:], "0123456789-.()") != "" {
		return "", errors.New("its phone-context is no prefix such as +44, so its country is not known")
	}
	return context[1] + " " + digits, nil
}

// plainPunctuation gives every space and dash the spelling that the parser knows,
// and drops the direction marks in which address books wrap numbers.
func plainPunctuation(r rune) rune {
	switch {
	case r <= unicode.MaxASCII:
		return r
	case unicode.Is(unicode.Cf, r):
		return -1
	case unicode.Is(unicode.Zs, r):
		return ' '
	case unicode.Is(unicode.Pd, r), r == '\u2212':
		return '-'
	}
	return r
}

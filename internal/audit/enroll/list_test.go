package enroll_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/audit/enroll"
	. "github.com/argos/argos/internal/test/policytest"
)

func TestParseList(t *testing.T) {
	a, b := Digest("a"), Digest("b")
	want := []enroll.Listed{{Digest: a, Name: "rack-1"}, {Digest: b}}
	colons := strings.ReplaceAll(fmt.Sprintf("% X", b[:]), " ", ":")
	for _, text := range []string{
		fmt.Sprintf("%v rack-1\n%v", a, b),
		fmt.Sprintf("\ufeff# fleet\r\n\r\n\"rack 1\";\"sha256:%v\"\r\n;%s # spare\r\n", a, colons),
		fmt.Sprintf("rack-1\t0x%v\r%v,\r", a, b),
	} {
		if got, err := enroll.ParseList([]byte(text), true); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for text, says := range map[string]string{
		"# nothing":                        "no digests",
		fmt.Sprintf("%v %v", a, b):         "line 1 has 2",
		fmt.Sprintf("%v\n%.63s", a, b):     "line 2 has no",
		fmt.Sprintf("%v,rack-1,London", a): "2 columns",
		fmt.Sprintf("7  %v  rack-1", a):    "2 columns",
	} {
		if _, err := enroll.ParseList([]byte(text), true); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gave %v", text, err)
		}
	}
	got, err := enroll.ParseList(fmt.Appendf(nil, "%v,NIC ROM,2.1", b), false)
	if err != nil || !slices.Equal(got, want[1:]) {
		t.Errorf("a list without names gave %v, %v", got, err)
	}
}

func TestParseListWithCodes(t *testing.T) {
	const code = "0123-4567-89AB-CDEF-GHJK-MNPQ-RSTV-WXYZ"
	ek := Digest("a").String()
	spaced := strings.ReplaceAll(code, "-", " ")
	for text, want := range map[string]string{
		ek + " " + code + " rack-1":              "EK " + ek + " with code " + code + ", rack-1",
		"rack 1;" + strings.ToLower(spaced):      "code " + code + ", rack-1",
		spaced + " rack-1":                       "code " + code + ", rack-1",
		strings.ReplaceAll(code, "-", ""):        "code " + code + ", ",
		ek + " " + ek[:32]:                       "EK " + ek + ", " + ek[:32],
		ek + " 123e4567-e89b-12d3-a456-42661417": "EK " + ek + ", 123e4567-e89b-12d3-a456-42661417",
	} {
		got, err := enroll.ParseList([]byte(text), true)
		if err != nil || fmt.Sprintf("%v, %s", got[0], got[0].Name) != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		ek + " " + code[1:], ek + " " + code[5:], ek + "," + spaced[1:], ek + " U" + code[1:],
		ek[1:] + " " + code, code + " " + code, "rack " + spaced,
	} {
		if got, err := enroll.ParseList([]byte(text), true); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func FuzzParseList(f *testing.F) {
	f.Add(fmt.Appendf(nil, "%v rack-1 # note\n", Digest("a")))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := enroll.ParseList(data, true)
		if (err == nil) == (len(list) == 0) {
			t.Errorf("%v, %v", list, err)
		}
	})
}

package simdtest

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var needsAVX512 = regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b|Requires:.*AVX512`)

// CheckAVX2 fails if a generated kernel needs AVX-512, and its name ends in neither AVX512 nor IFMA.
// avo hands out AVX-512's extra registers when AVX2's sixteen run out, and a processor with AVX-512
// would run the result without complaint.
func CheckAVX2(t *testing.T, path string) {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, kernel := range strings.Split(string(source), "\n// func ")[1:] {
		name, _, _ := strings.Cut(kernel, "(")
		if strings.HasSuffix(name, "AVX512") || strings.HasSuffix(name, "IFMA") {
			continue
		}
		checked++
		if found := needsAVX512.FindString(kernel); found != "" {
			t.Errorf("%s uses %s", name, found)
		}
	}
	if checked == 0 {
		t.Error("no AVX2 kernel was found")
	}
}

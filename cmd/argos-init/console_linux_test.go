package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/trusted/tpmid"
)

func TestSettingsCannotForgeACode(t *testing.T) {
	var screen, serial strings.Builder
	c := &console{screen: &screen, serial: &serial}
	c.showCode(tpmid.Code{})
	for _, before := range []string{
		"", "\n", "\r", "\x1b[1G", "\b\b", "\u009b1G", strings.Repeat(" ", 78), strings.Repeat("\t", 10),
	} {
		withoutSettings(c, errors.New(before+"argos-init: confirmation code FAKE"))
	}
	if strings.Contains(screen.String(), "FAKE") || !strings.Contains(screen.String(), "admin routes are off") {
		t.Errorf("the screen shows:\n%s", &screen)
	}
	lines := regexp.MustCompile(`^((\| [ -~]{1,76}|argos-init: (the settings.*|confirmation code [0-]+))\n)+$`)
	if !lines.MatchString(serial.String()) {
		t.Errorf("the serial port shows %q", &serial)
	}
}

func TestLogsCannotPushTheCodeOff(t *testing.T) {
	const rows = 24
	var screen, serial strings.Builder
	c := &console{screen: &screen, serial: &serial}
	c.showCode(tpmid.Code{1})
	codeLine := screen.String()

	for size := range 100 {
		fmt.Fprintln(c, strings.Repeat("log\n", size), strings.Repeat("long", 20*size))
		lines := slices.Collect(strings.Lines(serial.String()))
		if !slices.Contains(lines[max(0, len(lines)-rows):], codeLine) {
			t.Fatalf("the serial port's last %d lines lack the code", rows)
		}
	}
	if screen.String() != codeLine {
		t.Errorf("the screen shows:\n%s", &screen)
	}
}

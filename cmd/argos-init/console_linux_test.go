package main

import (
	"errors"
	"log"
	"regexp"
	"strings"
	"testing"
)

func TestSettingsCannotForgeAFingerprint(t *testing.T) {
	var screen, serial strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&screen)
	foreignLog.to = &serial
	for _, before := range []string{
		"", "\n", "\r", "\x1b[1G", "\b\b", "\u009b1G", strings.Repeat(" ", 78), strings.Repeat("\t", 10),
	} {
		withoutSettings(errors.New(before + "argos-init: EK fingerprint 00"))
	}
	if strings.Contains(screen.String(), "EK") || !strings.Contains(screen.String(), "admin routes are off") {
		t.Errorf("the screen shows:\n%s", &screen)
	}
	if !regexp.MustCompile(`^(\| [ -~]{1,76}\n)+$`).MatchString(serial.String()) {
		t.Errorf("the serial port shows %q", &serial)
	}
}

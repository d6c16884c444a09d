package server

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

func TestPublicPrivateSetIsWarnedOfDespiteTokens(t *testing.T) {
	c := config.Default()
	c.Tokens = []access.Token{{Name: "client"}}
	c.Visitors.Public = []string{"members"}
	logOf := func(service, application string) string {
		var log strings.Builder
		WarnIfOpen(c, slog.New(slog.NewTextHandler(&log, nil)), service, application)
		return log.String()
	}

	if log := logOf("members", "psi"); !strings.Contains(log, "take it off the list of public datasets") {
		t.Errorf("a public set logs %q, want a warning", log)
	}
	if log := logOf("staff", "psi"); log != "" {
		t.Errorf("a set behind tokens logs %q, want nothing", log)
	}
	if log := logOf("members", "pir"); log != "" {
		t.Errorf("a public table logs %q, want nothing", log)
	}
}

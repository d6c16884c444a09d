package servecmd

import (
	"errors"

	"github.com/argos/argos/internal/serve/fleet"
	"github.com/argos/argos/internal/serve/server"
)

// advice names the flags that let a server or a gateway start.
func advice(err error) string {
	switch {
	case errors.Is(err, server.ErrDelayedChip):
		return "leave out --tpm-delay"
	case errors.Is(err, fleet.ErrBadURL):
		return "correct --nats"
	}
	return ""
}

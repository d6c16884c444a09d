//go:build !linux

package network

import (
	"errors"
	"log"

	"github.com/argos/argos/internal/trusted/appliance"
)

// Keep fails on this system.
func Keep(appliance.Network, *log.Logger) error { return errors.New("the appliance is Linux") }

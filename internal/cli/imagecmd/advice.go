package imagecmd

import (
	"errors"

	"github.com/argos/argos/internal/audit/settings"
)

// advice says what to do about an error of package settings.
func advice(err error) string {
	switch {
	case errors.Is(err, settings.ErrNeedsAddress):
		return "--gateway, --dns and --mtu need --address"
	case errors.Is(err, settings.ErrUnusableAddress):
		return "give another with --address"
	case errors.Is(err, settings.ErrMixedFamilies):
		return "--address and --gateway must both be IPv4 or both IPv6"
	case errors.Is(err, settings.ErrDatasets):
		return `send them with "argos dataset publish"`
	case errors.Is(err, settings.ErrNoTokens):
		return `see "argos token create"`
	case errors.Is(err, settings.ErrAdminNeedsTLS):
		return "add --tls-cert and --tls-key"
	case errors.Is(err, settings.ErrNoNATSRoots):
		return "give the NATS servers' with --nats-ca"
	case errors.Is(err, settings.ErrUnsignedPolicy):
		return `see "argos policy sign"`
	}
	return ""
}

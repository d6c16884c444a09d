package serverflags

import (
	"errors"
	"fmt"

	"github.com/argos/argos/internal/web/config"
)

// advice names the flags that mend a mistake in the settings.
func advice(err error) string {
	switch {
	case errors.Is(err, config.ErrNoFleet):
		return "give its URL with --nats, or leave out --shard and those settings"
	case errors.Is(err, config.ErrNATSKeyPair):
		return "give both --nats-cert and --nats-key"
	case errors.Is(err, config.ErrShardRange):
		return fmt.Sprintf("--shard must be from 0 to %d", config.MaxShard)
	}
	return ""
}

package host

import (
	"context"
	"io"

	"github.com/argos/argos/internal/web/httpwire"
)

// Follow is [Host.Publish] for a worker of a fleet, which must not switch by
// itself. Once the new version is loaded, Follow calls confirm with its statement.
// Both versions take exchanges until confirm returns, and an error keeps the old one.
func (h *Host) Follow(
	ctx context.Context, p httpwire.Publish, body io.Reader, confirm func(statement []byte) error,
) error {
	s, err := h.datasetService(p.Name)
	if err != nil {
		return err
	}
	return s.publish(ctx, p, body, func(v *version) error {
		s.stage(v)
		return confirm(v.encoded)
	})
}

func (s *service) stage(v *version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.staged = v
}

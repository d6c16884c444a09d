package fleet

import (
	"context"
	"log/slog"

	"github.com/argos/argos/internal/serve/server"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/transcript"
)

// warnOfOpenSets gives [server.WarnIfOpen] each version that the workers come to serve,
// whichever gateway it was published at.
func (g *gateway) warnOfOpenSets(ctx context.Context, c config.Config, log *slog.Logger) {
	type served struct {
		name       string
		commitment transcript.Digest
	}
	var before map[served]bool
	for {
		now := map[served]bool{}
		up, _ := g.roster.list()
		for _, m := range up {
			for _, s := range m.Status.Services {
				v := served{s.Name, s.Commitment}
				if !before[v] && !now[v] {
					server.WarnIfOpen(c, log, s.Name, s.Application)
				}
				now[v] = true
			}
		}
		before = now
		if !sleep(ctx, heartbeat/checksPerHeartbeat) {
			return
		}
	}
}

package upload

import (
	"os"
	"time"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/publisher"
)

// builtShards returns how many shards the latest build of this version wrote
// beside the file, or 0 if none did.
func (j *Job) builtShards(whole *source) (shards uint32) {
	var latest time.Time
	for count := 2; count <= dataset.MaxShards; count++ {
		path := publisher.ShardPath(j.Path, 0, count)
		info, err := os.Stat(path)
		if err != nil || info.ModTime().Before(latest) {
			continue
		}
		if first, err := open(path); err == nil {
			if first.file.Close(); first.Commitment == whole.Commitment {
				shards, latest = first.Shard.Count, info.ModTime()
			}
		}
	}
	return shards
}

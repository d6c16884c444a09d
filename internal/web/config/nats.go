package config

import (
	"errors"
	"fmt"
)

const (
	// AnyShard lets a worker take the lowest number that no other has.
	AnyShard = -1
	// MaxShard is the highest number that a worker can be given.
	MaxShard = 1<<20 - 1

	maxReplicas = 5
)

// Mistakes in the NATS settings that [Config.Check] reports.
var (
	ErrNoFleet     = errors.New("a shard number and the NATS settings are for a fleet")
	ErrNATSKeyPair = errors.New("a NATS client certificate and its key go together")
	ErrShardRange  = errors.New("the shard number is out of range")
)

// NATS is how a gateway or a worker reaches its fleet.
type NATS struct {
	URL         string `yaml:"url"`
	Credentials string `yaml:"credentials"`
	CA          string `yaml:"ca"`
	Cert        string `yaml:"cert"`
	Key         string `yaml:"key"`
	Replicas    int    `yaml:"replicas"`
	Shard       int    `yaml:"shard"`
}

func (n NATS) check() error {
	switch {
	case n.URL == "" && n != NATS{Shard: AnyShard}:
		return ErrNoFleet
	case (n.Cert == "") != (n.Key == ""):
		return ErrNATSKeyPair
	case n.Replicas < 0 || n.Replicas > maxReplicas:
		return fmt.Errorf("JetStream keeps from 1 to %d replicas", maxReplicas)
	case n.Shard < AnyShard || n.Shard > MaxShard:
		return ErrShardRange
	}
	return nil
}

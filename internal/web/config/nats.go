package config

import "errors"

// AnyShard lets a worker take the lowest number that no other has.
const AnyShard = -1

// NATS is how a gateway or a worker reaches its fleet. docs/fleet.md describes it.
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
		return errors.New("--shard and the NATS settings are for a fleet: give its URL with --nats")
	case (n.Cert == "") != (n.Key == ""):
		return errors.New("a NATS client certificate needs both --nats-cert and --nats-key")
	case n.Replicas < 0 || n.Replicas > 5:
		return errors.New("JetStream keeps from 1 to 5 replicas")
	case n.Shard < AnyShard || n.Shard >= 1<<20:
		return errors.New("--shard must be from 0 to 1048575")
	}
	return nil
}

package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/argos/argos/internal/web/access"
)

// Limits bound every queue and open exchange in count, bytes and time.
type Limits struct {
	Rate                   float64 `yaml:"rate"`
	Burst                  int     `yaml:"burst"`
	PSIItemsPerDay         int64   `yaml:"psi-items-per-day"`
	PSIDatasetItemsPerDay  int64   `yaml:"psi-dataset-items-per-day"` // 0 for no limit
	ModelRowsPerDay        int64   `yaml:"model-rows-per-day"`
	ModelDatasetRowsPerDay int64   `yaml:"model-dataset-rows-per-day"` // 0 for no limit
	Connections            int     `yaml:"connections"`
	ConnectionsPerClient   int64   `yaml:"connections-per-client"`
	Requests               int64   `yaml:"requests"`
	RequestsPerClient      int64   `yaml:"requests-per-client"`
	Open                   int64   `yaml:"open-exchanges"`
	OpenPerClient          int64   `yaml:"open-exchanges-per-client"`

	Bytes          Size `yaml:"bytes"`
	BytesPerClient Size `yaml:"bytes-per-client"`
	DatasetBytes   Size `yaml:"dataset-bytes"`
	EnclaveMemory  Size `yaml:"enclave-memory"` // 0 for no limit

	SlowClient time.Duration `yaml:"slow-client"`
	Queue      time.Duration `yaml:"queue"`
	Call       time.Duration `yaml:"call"`
	Idle       time.Duration `yaml:"idle"`
	Exchange   time.Duration `yaml:"exchange"`
	Shutdown   time.Duration `yaml:"shutdown"`
}

var defaultLimits = Limits{
	Rate:                 10_000,
	Burst:                20_000,
	PSIItemsPerDay:       5_000_000,
	ModelRowsPerDay:      1_000_000,
	Connections:          16384,
	ConnectionsPerClient: 4096,
	Requests:             16384,
	RequestsPerClient:    4096,
	Open:                 1024,
	OpenPerClient:        128,

	Bytes:          1 << 30,
	BytesPerClient: 256 << 20,
	DatasetBytes:   64 << 30,

	SlowClient: 10 * time.Second,
	Queue:      time.Minute,
	Call:       5 * time.Minute,
	Idle:       5 * time.Minute,
	Exchange:   time.Hour,
	Shutdown:   20 * time.Second,
}

func (l Limits) check() error {
	limits := []struct {
		name     string
		positive bool
	}{
		{"rate", l.Rate > 0},
		{"burst", l.Burst > 0},
		{"psi-items-per-day", l.PSIItemsPerDay > 0},
		{"model-rows-per-day", l.ModelRowsPerDay > 0},
		{"connections", l.Connections > 0},
		{"connections-per-client", l.ConnectionsPerClient > 0},
		{"requests", l.Requests > 0},
		{"requests-per-client", l.RequestsPerClient > 0},
		{"open-exchanges", l.Open > 0},
		{"open-exchanges-per-client", l.OpenPerClient > 0},
		{"bytes", l.Bytes > 0},
		{"bytes-per-client", l.BytesPerClient > 0},
		{"dataset-bytes", l.DatasetBytes > 0},
		{"slow-client", l.SlowClient > 0},
		{"queue", l.Queue > 0},
		{"call", l.Call > 0},
		{"idle", l.Idle > 0},
		{"exchange", l.Exchange > 0},
		{"shutdown", l.Shutdown > 0},
	}

	for _, limit := range limits {
		if !limit.positive {
			return fmt.Errorf("the limit %s must be above zero", limit.name)
		}
	}
	if l.PSIDatasetItemsPerDay < 0 {
		return errors.New("the limit psi-dataset-items-per-day must be above zero, or 0 for none")
	}
	if l.ModelDatasetRowsPerDay < 0 {
		return errors.New("the limit model-dataset-rows-per-day must be above zero, or 0 for none")
	}
	return nil
}

// Quotas returns the limits on what private sets and models are asked about.
func (l Limits) Quotas() access.ItemLimits {
	return access.ItemLimits{
		Client:      l.PSIItemsPerDay,
		Dataset:     l.PSIDatasetItemsPerDay,
		ClientRows:  l.ModelRowsPerDay,
		DatasetRows: l.ModelDatasetRowsPerDay,
	}
}

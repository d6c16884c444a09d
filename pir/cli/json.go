package cli

import (
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/pir"
)

// A jsonEntry is a key and the cells of one of its rows, as --json and the proxy
// show them. A key with several rows has an entry for each.
type jsonEntry struct {
	Key   string            `json:"key"`
	Found bool              `json:"found"`
	Value map[string]string `json:"value"`
	// Match is the network or domain that covers the key, if it was asked for.
	Match string `json:"match,omitempty"`
}

// A jsonRecord is an index and its record, in base64.
type jsonRecord struct {
	Index uint64 `json:"index"`
	Found bool   `json:"found"`
	Value []byte `json:"value"`
}

func jsonEntries(answer *pir.Answer, showMatch bool) []jsonEntry {
	var entries []jsonEntry
	for i, entry := range answer.Entries {
		var match string
		if showMatch && answer.Matches != nil {
			match = answer.Matches[i]
		}
		if !entry.Found() {
			entries = append(entries, jsonEntry{Key: entry.Key})
		}
		for _, row := range entry.Rows {
			cells := cmdenv.ByColumn(answer.Columns, row)
			entries = append(entries, jsonEntry{Key: entry.Key, Found: true, Value: cells, Match: match})
		}
	}
	return entries
}

func jsonRecords(indexes []uint64, answer *pir.IndexAnswer) []jsonRecord {
	records := make([]jsonRecord, len(indexes))
	for i, record := range answer.Records {
		records[i] = jsonRecord{Index: indexes[i], Found: record != nil, Value: record}
	}
	return records
}

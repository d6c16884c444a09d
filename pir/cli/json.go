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
}

// A jsonRecord is an index and its record, in base64.
type jsonRecord struct {
	Index uint64 `json:"index"`
	Found bool   `json:"found"`
	Value []byte `json:"value"`
}

func jsonEntries(answer *pir.Answer) []jsonEntry {
	var entries []jsonEntry
	for _, entry := range answer.Entries {
		if !entry.Found() {
			entries = append(entries, jsonEntry{Key: entry.Key})
		}
		for _, row := range entry.Rows {
			cells := cmdenv.ByColumn(answer.Columns, row)
			entries = append(entries, jsonEntry{Key: entry.Key, Found: true, Value: cells})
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

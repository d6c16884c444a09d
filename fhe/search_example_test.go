package fhe_test

import (
	"context"
	"fmt"
	"log"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/pir"
)

func ExampleSearch() {
	ctx := context.Background()
	invitation, err := client.LoadInvitation("invitation.json")
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Connect(ctx, invitation)
	if err != nil {
		log.Fatal(err)
	}
	result, err := fhe.Search(ctx, c, "papers", fhe.SearchRequest{Queries: [][]float64{{0.9, 0.1, 0.4}}, Top: 10})
	if err != nil {
		log.Fatal(err)
	}

	// Fetch every hit, even a poor one: the server counts the lookups.
	var indexes []uint64
	for _, hit := range result.Hits[0] {
		indexes = append(indexes, uint64(hit.Index))
	}
	abstracts, err := pir.GetIndex(ctx, c, "abstracts", indexes...)
	if err != nil {
		log.Fatal(err)
	}
	for i, hit := range result.Hits[0] {
		fmt.Printf("%.3f %s\n", hit.Score, abstracts.Records[i])
	}
}

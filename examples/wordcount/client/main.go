// Command client asks the wordcount enclave about a word, and prints the answer
// once it is verified. It also computes the commitment that a policy pins.
//
//	client commit TEXT-FILE
//	client count SERVER POLICY-FILE WORD
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/argos/argos/client"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "commit":
		return commit(args[1])
	case len(args) == 4 && args[0] == "count":
		return count(context.Background(), args[1], args[2], args[3])
	}
	return errors.New("usage: client commit TEXT-FILE | client count SERVER POLICY-FILE WORD")
}

func commit(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fmt.Println(transcript.Commit([]byte("wordcount text 1"), sha256.Sum256(text)))
	return nil
}

func count(ctx context.Context, server, policyPath, word string) error {
	text, err := os.ReadFile(policyPath)
	if err != nil {
		return err
	}
	policy, err := verifier.ParsePolicy(text)
	if err != nil {
		return err
	}
	c, err := client.New(server, policy)
	if err != nil {
		return err
	}
	return c.Run(ctx, "wordcount", "poem", func(shards []*client.Target) error {
		result, err := shards[0].Open().Finish(ctx, []byte(word))
		if err != nil {
			return err
		}
		log.Println(result.Verdict)
		fmt.Println(string(result.Outputs[0]))
		return nil
	})
}

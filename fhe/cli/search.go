package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe"
	"github.com/argos/argos/fhe/internal/vectors/documents"
	"github.com/argos/argos/fhe/internal/vectors/vectorfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/proxy"
	"github.com/argos/argos/internal/data/table"
)

const defaultTop = 10

type searchOptions struct {
	request   fhe.SearchRequest
	input     string
	reading   table.Options
	documents string
	query     *cmdenv.QueryFlags
}

func searchCommand() *cobra.Command {
	var o searchOptions
	cmd := &cobra.Command{
		Use:   "search DATASET --input FILE",
		Short: "Find the server's vectors that are most like yours",
		Long: `Encrypts each vector of a NumPy .npy file or a table, has the server score it against
every vector of the dataset, verifies the evidence, and only then decrypts and ranks.
The server learns only the number of queries, rounded up.

The output is CSV with a row for each hit, best first. Queries and indexes count from 0.

--documents then fetches every hit's record by PIR, whatever its score. That dataset has
binary records in the vectors' order, or rows whose keys are the indexes. The exit
status is 1 if it lacks one.`,
		Example: `  argos fhe search papers --input queries.npy --top 10
  argos fhe search papers --input query.npy --top 3 --documents abstracts --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}

	flags := cmd.Flags()
	flags.StringVar(&o.input, "input", "", "the `FILE` with a query in each row, or - for standard input")
	flags.IntVar(&o.request.Top, "top", defaultTop, "the `NUMBER` of hits for each query")
	flags.StringVar((*string)(&o.request.Metric), "metric", "",
		"the `metric`, dot or cosine (default: the one that the dataset was built with)")
	flags.StringVar(&o.documents, "documents", "", "also fetch the hits' records from this PIR `dataset`")
	addVectorFlags(cmd, &o.reading)
	o.query = cmdenv.AddQueryFlags(cmd)
	return cmd
}

func (o *searchOptions) run(cmd *cobra.Command, name string) error {
	switch {
	case o.input == "":
		return errors.New("give the file of queries with --input")
	case o.request.Top < 1:
		return errors.New("--top takes a whole number from 1")
	case o.documents == "" && cmd.Flags().Changed("documents"):
		return errors.New("--documents takes the name of a dataset")
	}
	if err := o.readQueries(cmd); err != nil {
		return err
	}

	var answer *searchAnswer
	err := o.query.Query(func(c *client.Client) (err error) {
		answer, err = search(cmd.Context(), c, name, o.request, o.documents)
		return err
	})
	if err != nil {
		return err
	}
	return answer.print(cmd, o.query.JSON)
}

func (o *searchOptions) readQueries(cmd *cobra.Command) error {
	file, err := cmdenv.Open(cmd, o.input)
	if err != nil {
		return err
	}
	defer file.Close()

	o.request.Queries, o.request.Columns, err = vectorfile.ReadQueries(file, o.input, o.reading)
	return err
}

// search also fetches the hits' documents, unless storeName is "".
func search(
	ctx context.Context, c *client.Client, name string, request fhe.SearchRequest, storeName string,
) (answer *searchAnswer, err error) {
	var store *documents.Store
	if storeName != "" {
		if store, err = documents.Open(ctx, c, storeName); err != nil {
			return nil, err
		}
	}
	result, err := fhe.Search(ctx, c, name, request)
	if err != nil {
		return nil, err
	}
	answer = &searchAnswer{hits: result.Hits}
	if store == nil {
		return answer, nil
	}

	if answer.documents, err = store.Fetch(ctx, answer.indexes()); err != nil {
		return nil, fmt.Errorf("fetching the documents: %w", err)
	}
	return answer, nil
}

type searchBody struct {
	Queries   [][]*float64 `json:"queries"`
	Top       *int         `json:"top"`
	Metric    fhe.Metric   `json:"metric"`
	Documents string       `json:"documents"`
}

// searchRoute is the proxy's route. Its result is what "argos fhe search --json" prints.
func searchRoute(ctx context.Context, c *client.Client, name string, body searchBody) (*searchAnswer, error) {
	if len(body.Queries) == 0 {
		return nil, errors.New(`give "queries", a list of vectors such as [[0.5, -1]]`)
	}
	request := fhe.SearchRequest{Top: defaultTop, Metric: body.Metric}
	if body.Top != nil {
		request.Top = *body.Top
	}
	for i, list := range body.Queries {
		query, err := proxy.Values(fmt.Sprintf("queries[%d]", i), list)
		if err != nil {
			return nil, err
		}
		request.Queries = append(request.Queries, query)
	}
	return search(ctx, c, name, request, body.Documents)
}

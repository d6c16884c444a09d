package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/argos/argos/internal/data/table"
)

const maxInputs = 4096

var errInputsShape = errors.New(`"inputs" must map each column's name to a list of numbers or strings`)

// jsonColumns turns the lists of a request's "inputs" into rows. The JSON is known to
// be valid, so reading a token cannot fail.
type jsonColumns struct {
	names []string
	lists []*json.Decoder
	row   []string
}

// readInputs reads a valid JSON value as an object of columns. It keeps their
// order, on which runs such as p0..p63 depend, and every digit of a number.
func readInputs(object json.RawMessage) (*table.Reader, error) {
	members := json.NewDecoder(bytes.NewReader(object))
	opening, _ := members.Token()
	if opening != json.Delim('{') || !members.More() {
		return nil, errInputsShape
	}

	var columns jsonColumns
	for members.More() {
		if err := columns.addMember(members); err != nil {
			return nil, err
		}
	}
	columns.row = make([]string, len(columns.names))
	return table.FromRows("inputs", columns.names, columns.nextRow), nil
}

func (c *jsonColumns) addMember(members *json.Decoder) error {
	if len(c.names) == maxInputs {
		return fmt.Errorf(`"inputs" has more than %d columns`, maxInputs)
	}
	name, _ := members.Token()
	var value json.RawMessage
	if err := members.Decode(&value); err != nil || value[0] != '[' {
		return errInputsShape
	}

	list := json.NewDecoder(bytes.NewReader(value))
	list.UseNumber()
	_, _ = list.Token() // the opening bracket
	c.names = append(c.names, fmt.Sprint(name))
	c.lists = append(c.lists, list)
	return nil
}

func (c *jsonColumns) nextRow() ([]string, error) {
	more := c.lists[0].More()
	for i, list := range c.lists {
		if list.More() != more {
			return nil, fmt.Errorf("inputs: columns %q and %q differ in length", c.names[0], c.names[i])
		}
	}
	if !more {
		return nil, io.EOF
	}

	for i, list := range c.lists {
		token, _ := list.Token()
		switch value := token.(type) {
		case json.Delim:
			return nil, errInputsShape
		case nil:
			c.row[i] = ""
		default:
			c.row[i] = fmt.Sprint(value)
		}
	}
	return c.row, nil
}

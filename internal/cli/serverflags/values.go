package serverflags

import (
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/web/config"
)

// A recorded value keeps the text that it was given, so that it can be set again over the file.
type recorded struct {
	pflag.Value
	text string
}

// record wraps the set's new flags.
func record(set *pflag.FlagSet) {
	set.VisitAll(func(flag *pflag.Flag) {
		if _, done := flag.Value.(*recorded); !done {
			flag.Value = &recorded{Value: flag.Value}
		}
		if flag.DefValue == "0s" {
			flag.DefValue = "0" // the only zero that the help leaves out for a wrapped value
		}
	})
}

func (r *recorded) Set(text string) error {
	switch r.Type() {
	case "int", "int64", "float64", "duration":
		if err := config.CheckNumber(text); err != nil {
			return err
		}
	case listType:
		if r.text != "" {
			text = r.text + "," + text
		}
	}
	r.text = text
	return r.Value.Set(text)
}

// replay sets the value as if no flag had been given before.
func (r *recorded) replay(text string) error {
	r.text = ""
	return r.Set(text)
}

// A listValue is given with commas, or by repeating its flag.
type listValue []string

const listType = "strings"

func (l *listValue) Set(text string) error {
	*l = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return nil
}

func (l *listValue) String() string { return strings.Join(*l, ",") }

func (*listValue) Type() string { return listType }

type sizeValue config.Size

func (s *sizeValue) Set(text string) error { return (*config.Size)(s).UnmarshalText([]byte(text)) }

func (s *sizeValue) String() string { return humanize.IBytes(uint64(*s)) }

func (*sizeValue) Type() string { return "size" }

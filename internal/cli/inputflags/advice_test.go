package inputflags

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/web/transport"
)

// An importFunc builds one kind of dataset under the options that the flags gave.
type importFunc func(*importer.Job, items.Options) (*dataset.State, error)

func numbers(j *importer.Job, o items.Options) (*dataset.State, error) {
	return j.Table(importer.TableOptions{Table: o.Table})
}

func keyed(key string, d importer.Duplicates) importFunc {
	return func(j *importer.Job, o items.Options) (*dataset.State, error) {
		return j.Keyed(importer.KeyedOptions{Table: o.Table, Key: key, Duplicates: d})
	}
}

func set(rule string) importFunc {
	return func(j *importer.Job, o items.Options) (*dataset.State, error) {
		o.Rule = rule
		return j.Set(importer.SetOptions{Items: o, Salt: dataset.Salt{1}})
	}
}

func records(size int) importFunc {
	return func(j *importer.Job, _ items.Options) (*dataset.State, error) { return j.Indexed(size) }
}

// messages returns the warnings and the error that a command would print.
func messages(t *testing.T, build importFunc, text, flags string) string {
	var o items.Options
	cmd := &cobra.Command{
		SilenceUsage: true,
		RunE: func(*cobra.Command, []string) error {
			_, err := build(&importer.Job{
				Source:  strings.NewReader(text),
				Name:    "in",
				Size:    int64(len(text)),
				Output:  new(dataset.Buffer),
				TempDir: t.TempDir(),
			}, o)
			return err
		},
	}
	AddItems(cmd, &o)
	AddNumbers(cmd, &o.Table)
	cmdenv.Advise(cmd, Advice)

	var stderr strings.Builder
	cmd.SetOut(io.Discard)
	cmd.SetErr(&stderr)
	cmd.SetArgs(strings.Fields(flags))
	_ = cmd.Execute() // cobra prints the error
	return strings.TrimSpace(stderr.String())
}

func TestMessagesNameTheFlag(t *testing.T) {
	const hashes = "5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8:1\n"
	lateMember := strings.Repeat(`{"a":1}`+"\n", 1<<18) + `{"b":1}`
	for _, c := range []struct {
		build             importFunc
		text, flags, want string
	}{
		{numbers, "Report,\n,\nid,name\n1,a\n", "", "line 1: .*title.*--skip-lines 2$"},
		{numbers, "9,3\n1,2,3\n4,5,6\n", "", "--skip-lines 1 --no-header"},
		{numbers, "x\n1,5\n2,5\n", "", "title.*--delimiter ';'"},
		{numbers, "a,b\nx,y\n1,2\n", "--columns x", "line 2 has that name.*--skip-lines 1$"},
		{numbers, "1,2\n3,4\n", "", "only numbers.*--no-header.*--columns"},
		{numbers, "a,b\n1,\xe9\n", "", "line 2: .*--encoding"},
		{numbers, "a\x00,\x00", "", "binary.*--encoding"},
		{numbers, "a\n", "--skip-lines -1", "negative.*--skip-lines"},
		{numbers, "a\n", "--skip-lines 2", "only 1 lines.*--skip-lines"},
		{numbers, "a\n", "--delimiter ab", `"ab".*--delimiter`},
		{numbers, "a\n1\n", "--decimal x", `"x".*--decimal`},
		{numbers, lateMember, "", `"b" is not in the first objects.*--columns`},
		{numbers, "X\n1\nNA\n", "", `line 3: row 2 has no value in column "X"; --skip-missing`},
		{numbers, "a;b\n1,234;1\n", "", "decimals or thousands; use --decimal point or --decimal comma"},
		{numbers, "a\tb\n1.234\t1\n", "", "^note: .*decimal point.*--decimal comma$"},
		{numbers, `{"a":"1,5"}`, "", "JSON and workbooks do not.*--decimal comma"},
		{numbers, "a\n123456.5\n0.00012345678901234567\n", "", "too many digits.*fewer than 13 places.*--round"},
		{numbers, "a,A\n1,2\n", "", "repeated.*--columns"},

		{keyed("", ""), "a,b\n1,2\n", "", `--key; its columns are "a", "b"$`},
		{keyed("a", ""), "a|b,c\nd|e,f\n", "", `^note: .*parted by '\|'.*','.*--delimiter$`},
		{keyed("a", ""), "a,b\n1,2\n1,3\n", "", "repeats.*--duplicates first, last or all"},
		{keyed("a", "some"), "a,b\n1,2\n", "", `"some".*--duplicates`},
		{keyed("a", ""), "a,b\n1," + strings.Repeat("x", 70<<10), "", "64 KiB.*--columns"},

		{set(""), "a,b\nc,d\n", "", "^note: .*name the column with --key$"},
		{set(""), "e\u0301\n", "", "^note: .*composed form.*--normalize lower"},
		{set(""), hashes, "", "use --format hibp"},
		{set(""), hashes, "--format hibp", "built with --format hibp"},
		{set(""), "a,b\nc,d\n", "--key a --columns b", "--key and --columns"},
		{set(""), "BEGIN:VCARD\nEND:VCARD\n", "", "vCards.*--key tel"},
		{set("email"), "email@example.com\nb@example.com\n", "--format csv", "--key.*--no-header"},
		{set("phone"), "07700 900123\n", "", "country code.*--region; --skip-invalid"},
		{set("phone"), "07700 900123\n", "--skip-invalid", "^note: .*skipped.*--region$"},

		{records(0), "abc", "", "1 to 65536 bytes.*--record-size"},
		{records(2), "abc", "", "1 bytes more.*--record-size"},
	} {
		if got := messages(t, c.build, c.text, c.flags); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%.40q %s:\n got %s\nwant %s", c.text, c.flags, got, c.want)
		}
	}
}

func TestAnUntrustedCertificateNamesTheFlag(t *testing.T) {
	if got := Advice(transport.ErrCertificate); !strings.Contains(got, "--ca") {
		t.Errorf("got %q", got)
	}
}

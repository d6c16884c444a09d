package datasetcmd

import (
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/data/datasetbuild"
)

const (
	firstReportDelay = 200 * time.Millisecond // quick work shows nothing
	barInterval      = 100 * time.Millisecond
	lineInterval     = 2 * time.Second
)

// progress shows a bar on a terminal, and elsewhere a line every few seconds. It
// is also where long work notices an interrupt.
type progress struct {
	cmd      *cobra.Command
	terminal bool
	due      time.Time
	stage    string
	bar      *progressbar.ProgressBar
}

func newProgress(cmd *cobra.Command) *progress {
	return &progress{
		cmd:      cmd,
		terminal: cmdenv.IsTerminal(cmd.ErrOrStderr()),
		due:      time.Now().Add(firstReportDelay),
	}
}

func (p *progress) report(stage string, done, total int64) error {
	if now := time.Now(); !now.Before(p.due) {
		if p.terminal {
			p.drawBar(stage, done, total)
			p.due = now.Add(barInterval)
		} else {
			p.printLine(stage, done, total)
			p.due = now.Add(lineInterval)
		}
	}
	if p.cmd.Context().Err() != nil {
		return datasetbuild.ErrInterrupted
	}
	return nil
}

func (p *progress) drawBar(stage string, done, total int64) {
	if p.bar == nil || stage != p.stage {
		p.clear()
		p.stage = stage
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.cmd.ErrOrStderr()),
			progressbar.OptionSetDescription(stage),
			progressbar.OptionClearOnFinish(),
		)
	}
	_ = p.bar.Set64(done) // a display that fails does not stop the work
}

func (p *progress) printLine(stage string, done, total int64) {
	if total > 0 {
		say(p.cmd, "%s: %d%%", stage, 100*done/total)
	} else {
		say(p.cmd, "%s: %d MiB", stage, done>>20)
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}

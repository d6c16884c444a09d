package model

import (
	"math"
	"unicode/utf8"
)

// maxMagnitude keeps the arithmetic on ranges finite.
const maxMagnitude = 1e100

// Validate checks the limits of the format, and that the fields suit each other.
func (s *Spec) Validate() error {
	for _, check := range []func() error{s.checkInputs, s.checkHidden, s.checkSize, s.checkScores, s.checkLabels} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) checkInputs() error {
	if len(s.Inputs) < 1 || len(s.Inputs) > MaxInputs {
		return invalid("it has %d inputs; want 1 to %d", len(s.Inputs), MaxInputs)
	}
	seen := map[string]bool{"": true}
	for _, input := range s.Inputs {
		switch {
		case len(input.Name) > MaxName || !utf8.ValidString(input.Name):
			return invalid("the input name %.40q is not UTF-8 of at most %d bytes", input.Name, MaxName)
		case seen[input.Name]:
			return invalid("the input name %q is empty or repeated", input.Name)
		case s.Family == Trees && !inOrder(input.Cuts):
			return invalid("the cut points of %q are not finite and in order", input.Name)
		case s.Family != Trees && !input.Range.Valid():
			return invalid("the range of %q is empty or not finite", input.Name)
		}
		seen[input.Name] = true
	}
	return nil
}

// Valid reports whether the range is finite, and holds more than one number.
func (r Range) Valid() bool {
	return math.Abs(r.Low) <= maxMagnitude && math.Abs(r.High) <= maxMagnitude && r.Radius() >= 1/maxMagnitude
}

// Compare orders the cuts of one input.
func (c Cut) Compare(other Cut) int {
	switch {
	case c == other:
		return 0
	case c.Threshold < other.Threshold, c.Threshold == other.Threshold && other.Missing:
		return -1
	}
	return 1
}

func inOrder(cuts []Cut) bool {
	for i, cut := range cuts {
		if !finite(cut.Threshold) || i > 0 && cuts[i-1].Compare(cut) >= 0 {
			return false
		}
	}
	return true
}

func (s *Spec) checkHidden() error {
	layers := len(s.Hidden)
	var suits bool
	switch s.Family {
	case Linear:
		suits = layers == 0 && s.Trees == 0
	case Network:
		suits = layers >= 1 && layers <= MaxHidden && s.Trees == 0
	case Trees:
		suits = layers == 1 && s.Trees >= 1 && s.Trees < s.Hidden[0].Width
	}
	if !suits {
		return invalid("its layers do not suit its family (%v)", s.Family)
	}
	return nil
}

func (s *Spec) checkSize() error {
	maxDegree := MaxDegree
	if s.Family == Trees {
		maxDegree = MaxDepth
	}
	for _, shape := range s.Hidden {
		if shape.Degree < 1 || shape.Degree > maxDegree {
			return invalid("a layer has degree %d; want 1 to %d", shape.Degree, maxDegree)
		}
	}

	widths := s.Widths()
	var weights int
	for i, width := range widths {
		if width < 1 || width > MaxWidth {
			return invalid("a layer has %d values; want 1 to %d", width, MaxWidth)
		}
		if i > 0 {
			weights += widths[i-1] * width
		}
	}
	if weights > MaxWeights {
		return invalid("its matrices have %d entries; the limit is %d", weights, MaxWeights)
	}
	return nil
}

func (s *Spec) checkScores() error {
	if len(s.Scores) > MaxOutputs {
		return invalid("it has %d scores; the limit is %d", len(s.Scores), MaxOutputs)
	}
	for i, r := range s.Scores {
		if !r.Valid() {
			return invalid("the range of score %d is empty or not finite", i)
		}
	}
	if s.MaxError < 0 || s.Deviation < 0 || !finite(s.MaxError+s.Deviation) {
		return invalid("its error bound or its noise is negative or not finite")
	}
	return nil
}

func (s *Spec) checkLabels() error {
	if !s.Link.suits(len(s.Labels), len(s.Scores)) {
		return invalid("%d labels and %d scores do not suit link %d", len(s.Labels), len(s.Scores), s.Link)
	}
	seen := make(map[Label]bool)
	for _, label := range s.Labels {
		if !label.valid() || label.Type != s.Labels[0].Type {
			return invalid("the label %.40q is too long, or not of the labels' type", label.Text)
		}
		if seen[label] {
			return invalid("the label %.40q is repeated", label.Text)
		}
		seen[label] = true
	}
	return nil
}

func (l Link) suits(labels, scores int) bool {
	switch {
	case l < Identity || l > Votes:
		return false
	case labels == 0:
		return l == Identity || l == Logistic
	case scores == 1:
		return labels == 2 && l != Softmax
	}
	return labels == scores
}

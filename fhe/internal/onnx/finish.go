package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/argos/argos/fhe/internal/model"
)

// A head is a row taken apart into scores and a last step.
type head struct {
	scores *row
	link   model.Link
	// classes is how many the row has probabilities for, or zero if it holds other values.
	classes int
}

// finish reduces the graph's outputs to a model.
func (t *tracer) finish(outputs []port) (*Model, error) {
	values, label, err := t.results(outputs)
	if err != nil {
		return nil, err
	}
	h, labels, err := classify(values, label)
	if err != nil {
		return nil, err
	}
	if len(h.scores.cells) > model.MaxOutputs {
		return nil, fmt.Errorf("it has %d outputs; the limit is %d", len(h.scores.cells), model.MaxOutputs)
	}

	m := &Model{Inputs: t.inputs, Imputes: t.imputes, Link: h.link, Labels: labels}
	if err := t.addLayers(m, h.scores); err != nil {
		return nil, err
	}
	return m, nil
}

// results returns the graph's one row of values and its one label. Either may be nil.
func (t *tracer) results(outputs []port) (values *row, label *class, err error) {
	var rows, classes int
	for _, output := range outputs {
		switch v := t.values[output.name].(type) {
		case nil:
			return nil, nil, fmt.Errorf("no node gives its output %.60q", output.name)
		case *row:
			values = v
			rows++
		case *class:
			label = v
			classes++
		}
	}
	if rows > 1 || classes > 1 || rows+classes == 0 {
		return nil, nil, fmt.Errorf("it has %d outputs of values and %d of labels; want one of either, or of each",
			rows, classes)
	}
	return values, label, nil
}

// classify decides whether the model is a classifier, and then returns its labels.
func classify(values *row, label *class) (head, []model.Label, error) {
	if label == nil {
		h := findHead(values)
		if values.labels != nil {
			return h.ofClassifier(), values.labels, h.checkClasses(values)
		}
		if h.classes == 0 {
			return h, nil, nil
		}
		return h.ofClassifier(), positions(h.classes), nil
	}

	if len(label.labels) < 2 {
		return head{}, nil, errors.New("its label is chosen among fewer than two classes")
	}
	decisive := findHead(label.of).ofClassifier()
	if values == nil {
		if decisive.classes == 0 {
			decisive.link = model.Identity
		}
		return decisive, label.labels, nil
	}
	h := findHead(values).ofClassifier()
	if !h.scores.equal(decisive.scores) {
		return head{}, nil, errors.New("its label and its values do not come from the same scores")
	}
	return h, label.labels, h.checkClasses(values)
}

// checkClasses requires a classifier to give probabilities, or else its plain scores.
func (h head) checkClasses(values *row) error {
	if h.link != model.Identity && h.classes == 0 {
		return fmt.Errorf("its %d probabilities do not sum to 1", len(values.cells))
	}
	return nil
}

// ofClassifier keeps only the second of two opposite scores.
func (h head) ofClassifier() head {
	if h.link != model.Softmax && h.scores.isOpposite() {
		h.scores = h.scores.with(h.scores.cells[1:])
	}
	return h
}

func findHead(r *row) head {
	s := r.stage
	switch {
	case s.votes && r.isComplement():
		return head{scores: s.results(r), link: model.Votes, classes: 2}
	case s.function == model.Sigmoid && r.isComplement():
		return head{scores: s.of, link: model.Logistic, classes: 2}
	case r.isWhole():
		return stageHead(r)
	}
	return head{scores: r, link: model.Identity}
}

// stageHead is findHead for a stage's own results.
func stageHead(r *row) head {
	s := r.stage
	switch {
	case s.votes && s.width > 1:
		return head{scores: r, link: model.Votes, classes: s.width}
	case s.kind == softmaxStage, s.kind == logSoftmaxStage:
		return head{scores: s.of, link: model.Softmax, classes: s.width}
	case s.function == model.Sigmoid && !s.regression && (s.width == 1 || s.of.isOpposite()):
		return head{scores: s.of, link: model.Logistic, classes: 2}
	case s.function == model.Sigmoid:
		return head{scores: s.of, link: model.Logistic}
	case s.kind == normalizeStage && s.width > 1 && s.of.stage.kind != logSoftmaxStage:
		if inner := findHead(s.of); inner.link != model.Identity {
			inner.classes = s.width
			return inner
		}
	}
	return head{scores: r, link: model.Identity}
}

// addLayers follows the scores back to the input.
func (t *tracer) addLayers(m *Model, scores *row) error {
	rows := []*row{scores}
	for rows[0].stage.kind == activationStage {
		rows = slices.Insert(rows, 0, rows[0].stage.of)
	}
	first := rows[0].stage
	switch hidden := len(rows) - 1; {
	case first.kind == expStage:
		return errExp
	case first.kind != inputStage && first.kind != treeStage:
		return errors.New("it has a softmax or a normaliser that is not the last step of a classifier")
	case first.kind == treeStage && hidden > 0:
		return errors.New("its trees are followed by a network")
	case hidden > model.MaxHidden:
		return fmt.Errorf("it is too deep: it has %d hidden layers, "+
			"and at most %d can be evaluated without bootstrapping",
			hidden, model.MaxHidden)
	}

	m.Trees = first.trees
	for i, r := range rows {
		if err := t.spend(len(r.cells) * r.stage.width); err != nil {
			return err
		}
		layer, err := r.layer()
		if err != nil {
			return err
		}
		if i+1 < len(rows) {
			layer.Function = rows[i+1].stage.function
		}
		m.Layers = append(m.Layers, layer)
	}
	return nil
}

func (r *row) layer() (Layer, error) {
	var layer Layer
	for _, c := range r.cells {
		weights := make([]float64, r.stage.width)
		for _, t := range c.terms {
			weights[t.result] = t.weight
		}
		if !allFinite(weights) || !allFinite([]float64{c.constant}) {
			return Layer{}, errors.New("its weights are not finite once its scalers are applied")
		}
		layer.Weights = append(layer.Weights, weights)
		layer.Bias = append(layer.Bias, c.constant)
	}
	return layer, nil
}

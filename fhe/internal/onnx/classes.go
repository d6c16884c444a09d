package onnx

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/argos/argos/fhe/internal/model"
)

// The operators here start a stage, or turn scores into a class.

// through returns the results of a stage that maps each cell of r to one result.
func (r *row) through(kind stageKind, function model.Function) *row {
	s := &stage{kind: kind, of: r, width: len(r.cells), function: function}
	results := s.results(r)
	results.shape = r.shape
	return results
}

func activation(function model.Function) operator {
	return func(c *call) ([]value, error) {
		r, err := c.row(0)
		if err != nil {
			return nil, err
		}
		return []value{r.through(activationStage, function)}, nil
	}
}

func softmax(kind stageKind) operator {
	return func(c *call) ([]value, error) {
		r, err := c.vector(0)
		if err != nil {
			return nil, err
		}
		// The default axis was 1, with all later axes taken as one, and is now the last.
		return []value{r.through(kind, 0)}, checkLastAxis(c.integer("axis", -1), r.shape)
	}
}

func argMax(c *call) ([]value, error) {
	c.ignore("keepdims")
	c.require("select_last_index", 0)
	r, err := c.vector(0)
	if err != nil {
		return nil, err
	}
	return []value{&class{of: r, labels: positions(len(r.cells))}}, checkLastAxis(c.integer("axis", 0), r.shape)
}

// positions returns the labels 0, 1, 2, ...
func positions(count int) []model.Label {
	labels := make([]model.Label, count)
	for i := range labels {
		labels[i] = model.IntegerLabel(int64(i))
	}
	return labels
}

func zipMap(c *call) ([]value, error) {
	r, err := c.vector(0)
	if err != nil {
		return nil, err
	}
	named := *r
	named.labels = c.classLabels("classlabels_int64s")
	if len(named.labels) != len(r.cells) {
		return nil, fmt.Errorf("it has %d labels for %d values", len(named.labels), len(r.cells))
	}
	return []value{&named}, nil
}

// classLabels takes a node's labels, which are texts or else integers under another name.
func (c *call) classLabels(integers string) []model.Label {
	t := c.take("classlabels_strings")
	if t.size() == 0 {
		t = c.take(integers)
	}
	if t.size() > model.MaxOutputs {
		c.fail("it has more than %d classes", model.MaxOutputs)
		return nil
	}
	labels := make([]model.Label, t.size())
	for i := range labels {
		labels[i] = t.label(i)
	}
	return labels
}

func (t *tensor) label(i int) model.Label {
	switch t.element {
	case stringType:
		return model.Label{Type: model.Text, Text: t.texts[i]}
	case boolType:
		return booleanLabel(t.ints[i] != 0)
	case int32Type, int64Type:
		return model.IntegerLabel(t.ints[i])
	}

	x := t.floats[i]
	if t.element == float32Type { // 0.1, and not 0.10000000149
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, 32), 64)
	}
	if x == float64(int64(x)) {
		return model.IntegerLabel(int64(x))
	}
	return model.Label{Type: model.Number, Text: strconv.FormatFloat(x, 'g', -1, 64)}
}

func booleanLabel(b bool) model.Label {
	return model.Label{Type: model.Boolean, Text: strconv.FormatBool(b)}
}

// lookUp takes the class's labels as positions in a list of names.
func (k *class) lookUp(names *tensor) ([]value, error) {
	result := &class{of: k.of}
	for _, label := range k.labels {
		i, err := strconv.Atoi(label.Text)
		if err != nil || label.Type != model.Number || i < 0 || i >= names.size() {
			return nil, fmt.Errorf("the class %.40q is not a position among %d labels", label.Text, names.size())
		}
		result.labels = append(result.labels, names.label(i))
	}
	return []value{result}, nil
}

func (k *class) cast(to elementType) ([]value, error) {
	result := &class{of: k.of}
	for _, label := range k.labels {
		converted, ok := castLabel(label, to)
		if !ok {
			return nil, fmt.Errorf("a cast of the label %.40q to %v is %w", label.Text, to, ErrUnsupported)
		}
		result.labels = append(result.labels, converted)
	}
	return []value{result}, nil
}

// castLabel allows only casts that lose nothing.
func castLabel(label model.Label, to elementType) (converted model.Label, ok bool) {
	switch {
	case to == stringType:
		return model.Label{Type: model.Text, Text: label.Text}, label.Type != model.Boolean
	case to == boolType && label.Type == model.Number:
		return booleanLabel(label.Text == "1"), label.Text == "0" || label.Text == "1"
	case to == boolType:
		return label, label.Type == model.Boolean
	case to.isInteger():
		_, err := strconv.ParseInt(label.Text, 10, 8*rawSizes[to])
		return label, label.Type == model.Number && err == nil
	}
	return label, label.Type == model.Number && to.isFloat()
}

// postTransform applies the attribute of that name.
func (c *call) postTransform(scores *row) (*row, error) {
	switch name := c.text("post_transform", "NONE"); name {
	case "NONE":
		return scores, nil
	case "LOGISTIC":
		return scores.through(activationStage, model.Sigmoid), nil
	case "SOFTMAX":
		return scores.through(softmaxStage, 0), nil
	default:
		return nil, fmt.Errorf("the post_transform %.20q is %w", name, ErrUnsupported)
	}
}

// regression returns the output of an operator for regressors.
func (c *call) regression(scores *row) ([]value, error) {
	results, err := c.postTransform(scores)
	if err != nil {
		return nil, err
	}
	if results != scores {
		results.stage.regression = true
	}
	return []value{results}, nil
}

// classification returns the outputs of an operator for classifiers: the label, and a
// value for each class. A binary classifier may have only the second class's score.
func (c *call) classification(scores *row, labels []model.Label) ([]value, error) {
	if len(scores.cells) == 1 && len(labels) == 2 {
		scores = scores.with([]cell{scores.cells[0].negated(), scores.cells[0]})
	}
	if len(labels) < 2 {
		return nil, errors.New("it has fewer than two classes")
	}
	if len(scores.cells) != len(labels) {
		return nil, fmt.Errorf("it has %d classes, and scores for %d", len(labels), len(scores.cells))
	}
	results, err := c.postTransform(scores)
	if err != nil {
		return nil, err
	}
	return []value{&class{of: results, labels: labels}, results}, nil
}

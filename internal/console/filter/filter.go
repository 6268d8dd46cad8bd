// Package filter selects records by an expression in the Expr language, such as
//
//	value.total > 100 && headers.source == "web"
//
// Expressions come from users, so the language is cut down to what cannot take
// much memory, and every loop checks for the end of its context.
package filter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// MaxLength is the longest expression, in bytes.
	MaxLength = 1000
	maxNodes  = 200
)

// fields are what an expression can name.
type fields struct {
	Key       string            `expr:"key"`
	Text      string            `expr:"text"`
	Value     any               `expr:"value"`
	Headers   map[string]string `expr:"headers"`
	Partition int               `expr:"partition"`
	Offset    int64             `expr:"offset"`
	Timestamp int64             `expr:"timestamp"`
	// InTime has a name that cannot be typed.
	InTime func() (bool, error) `expr:"in time"`
}

// Filter is a compiled expression, for one goroutine at a time.
type Filter struct {
	program    *vm.Program
	machine    vm.VM
	readsValue bool
}

// Compile says what is wrong with an expression, and where.
func Compile(source string) (*Filter, error) {
	if len(source) > MaxLength {
		return nil, fmt.Errorf("a filter may be at most %d bytes long", MaxLength)
	}
	g := new(guard)
	options := []expr.Option{expr.Env(fields{}), expr.AsBool(), expr.MaxNodes(maxNodes), expr.Optimize(false), expr.Patch(g)}
	program, err := expr.Compile(source, options...)
	if g.err != nil {
		err = g.err
	}
	if err != nil {
		return nil, err
	}
	return &Filter{program: program, readsValue: g.readsValue}, nil
}

// Matches returns an error if the expression does not apply to the record, as
// when it compares a field that is missing, or if ctx has ended.
func (f *Filter) Matches(ctx context.Context, r *kgo.Record) (bool, error) {
	env := fields{
		Key: string(r.Key), Text: string(r.Value), Headers: make(map[string]string, len(r.Headers)),
		Partition: int(r.Partition), Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
		InTime: func() (bool, error) { return true, ctx.Err() },
	}
	for _, h := range r.Headers {
		env.Headers[h.Key] = string(h.Value)
	}
	if f.readsValue && r.Value != nil && json.Unmarshal(r.Value, &env.Value) != nil {
		env.Value = env.Text
	}
	result, err := f.machine.Run(f.program, env)
	return result == true, err
}

// guard refuses what could grow without bound, and makes loops interruptible.
type guard struct {
	err        error
	readsValue bool
}

// Visit implements ast.Visitor.
func (g *guard) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		g.readsValue = g.readsValue || n.Value == "value" || n.Value == "$env"
	case *ast.VariableDeclaratorNode:
		g.err = errors.New("a filter cannot declare variables")
	case *ast.PredicateNode:
		n.Node = &ast.BinaryNode{Operator: "&&", Left: &ast.CallNode{Callee: &ast.IdentifierNode{Value: "in time"}}, Right: n.Node}
	case *ast.BuiltinNode:
		switch n.Name {
		case "any", "all", "none", "one", "count", "len", "lower", "upper", "trim", "abs", "int", "float", "type":
		default:
			g.err = fmt.Errorf("a filter cannot use %s; it has any, all, none, one, count, len, lower, upper, trim, abs, int, float and type", n.Name)
		}
	}
}

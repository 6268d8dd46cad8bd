package console

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

type transactionsPage struct {
	Rows  []kadm.DescribedTransaction
	Pager pager
}

func (v *visit) transactions() (any, error) {
	listed, err := v.admin.ListTransactions(v.ctx, nil, []string{"Ongoing", "PrepareCommit", "PrepareAbort"})
	v.tolerate(err)
	var p transactionsPage
	if len(listed) > 0 {
		described, err := v.admin.DescribeTransactions(v.ctx, listed.TransactionalIDs()...)
		v.tolerate(err)
		// Some have ended since they were listed.
		p.Rows = slices.DeleteFunc(described.Sorted(), func(t kadm.DescribedTransaction) bool { return t.Err != nil || len(t.Topics) == 0 })
		slices.SortStableFunc(p.Rows, func(a, b kadm.DescribedTransaction) int { return cmp.Compare(a.StartTimestamp, b.StartTimestamp) })
	}
	p.Rows, p.Pager = paged(v, p.Rows)
	return p, nil
}

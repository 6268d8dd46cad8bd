package controller

import (
	"slices"
	"testing"

	"github.com/troupe-broker/troupe/internal/auth"
)

func TestAnEditCopiesUsersAndQuotasOnceAndLeavesTheOldImage(t *testing.T) {
	add := func(e *Editor, name string) {
		e.Do(Command{AlterUser: &AlterUser{Name: name, Set: auth.User{auth.Hashes()[0]: {}}}})
		e.Do(Command{AlterQuota: &AlterQuota{Entity: QuotaEntity{User: Named(name)}, Limits: map[string]int64{FetchRate: 1}}})
	}
	old := NewImage().Edit()
	add(old, "ann")
	next := old.Edit()
	add(next, "bob")
	users, quotas := next.Users, next.Quotas
	add(next, "cy")
	if got, want := []int{len(old.Users), len(old.Quotas), len(users), len(quotas)}, []int{1, 1, 3, 3}; !slices.Equal(got, want) {
		t.Errorf("the old image and the first copy hold %v, want %v", got, want)
	}
}

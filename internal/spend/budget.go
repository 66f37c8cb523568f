package spend

import (
	"fmt"
	"time"

	"hubkeeper/internal/store"
)

const dayLength = 24 * time.Hour

func dayOf(at time.Time) string { return at.UTC().Format(time.DateOnly) }

// Dollars writes an amount in cents, or more finely if it is small, so that something never shows as nothing.
func Dollars(usd float64) string {
	switch {
	case usd == 0 || usd >= 1:
		return fmt.Sprintf("$%.2f", usd)
	case usd < 0.0001:
		return fmt.Sprintf("$%.9f", usd)
	}
	return fmt.Sprintf("$%.4f", usd)
}

func (a *account) charged() float64 { return (a.today.Cost + a.today.Reserve).USD() }

// review brings an account to the current day, and notes a budget that has run out or come back.
func (l *Ledger) review(a *account) {
	if day := dayOf(l.now()); day != a.day {
		a.day, a.today = day, store.Tally{}
	}
	spent := a.BudgetUSD > 0 && a.charged() >= a.BudgetUSD
	switch was := !a.spentSince.IsZero(); {
	case spent && !was:
		a.spentSince = a.today.LastAt
		l.announce(a, store.Event{Kind: store.EventBudget, Reason: "spent", Detail: a.budgetDetail()})
	case was && !spent:
		a.spentSince = time.Time{}
		l.announce(a, store.Event{Kind: store.EventBudget, Reason: "reset", Detail: "a new day has begun, or the budget was raised"})
		l.release(CauseBudget)
	}
}

func (l *Ledger) budgetHold(a *account) (Hold, bool) {
	l.review(a)
	if a.spentSince.IsZero() {
		return Hold{}, false
	}
	return Hold{Cause: CauseBudget, Detail: a.budgetDetail(), Since: a.spentSince, Until: l.now().Truncate(dayLength).Add(dayLength)}, true
}

func (a *account) budgetDetail() string {
	detail := "the daily budget of " + Dollars(a.BudgetUSD) + " is spent until 00:00 UTC"
	if a.today.UnpricedTokens > 0 {
		detail += fmt.Sprintf(", counting %d tokens of unknown price at the highest known one", a.today.UnpricedTokens)
	}
	return detail
}

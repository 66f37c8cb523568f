package provider

import "net/http"

// The model APIs give some troubles of the account the status and type of any bad request, so only their words tell them apart.
// These regular expressions are whole phrases, because a rejection can quote the request, where a tool may be named "billing".
const (
	BillingWords = `credit balance is too low|(reached|exceeded) (your|its|the) [\w ]*\b(usage limit|spend(ing)? limit|quota)|` +
		`billing hard limit|budget has been exceeded|\binsufficient_quota\b`
	KeyWords = `organization has been disabled|disabled organization`
)

// StatusClass is what a model API's HTTP status says of a request that failed. It takes 0 for no response.
func StatusClass(status int) FailureClass {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return KeyRefused
	case http.StatusPaymentRequired:
		return Billing
	case http.StatusTooManyRequests:
		return RateLimited
	case http.StatusRequestEntityTooLarge:
		return Poisoned
	case http.StatusRequestTimeout, http.StatusConflict:
		return Unavailable
	}
	if status/100 == 4 {
		return Rejected
	}
	return Unavailable
}

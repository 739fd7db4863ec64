package policy

// Exactly is the limit of that number, whatever the total.
func Exactly(amount int) Limit { return Limit{amount: amount} }

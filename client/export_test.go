package client

// ForgetOffers stands in for the passing of offerTTL.
func ForgetOffers(c *Client) { c.forget("echo") }

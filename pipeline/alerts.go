package pipeline

// Alerts says who hears of a pipeline's failures and recoveries. An address is a secret, so each field names the
// environment variable that holds one. Nothing is sent for a variable that is not set.
type Alerts struct {
	// SlackSecret is for an incoming webhook of Slack, and WebhookSecret for any other, which gets plain JSON.
	// Each is told when a failure begins, changes its cause, or ends.
	SlackSecret, WebhookSecret string
	// PingSecret is for a monitor that notices a schedule which has stopped. It gets a GET after each successful run of all blocks.
	PingSecret string
	// OmitDetails leaves out the messages of errors, which may quote values from rows.
	OmitDetails bool
}

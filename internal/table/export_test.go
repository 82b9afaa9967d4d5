package table

// Tests of reading in parts need no large files.
func init() { dividedSize = 4 << 10 }

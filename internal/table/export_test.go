package table

// Tests of reading in parts need no large files.
func init() { dividedSize, digestedRows = 4<<10, 1000 }

// Package preview works on a lake that it only reads. A replay repeats a recorded run, a diff tries other code,
// and a query asks the tables a question. What they write stays in a scratch folder.
package preview

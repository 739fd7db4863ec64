// Package phrase words lists for messages, so that a reason stays short however large the cluster is.
package phrase

import (
	"fmt"
	"strings"
)

// List names a few items and counts the rest.
func List(items []string) string { return ListUpTo(items, 5) }

// ListUpTo names up to most items and counts the rest.
func ListUpTo(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:most], ", ") + " " + More(len(items)-most)
}

// Join joins up to most items, and counts the rest as one further item.
func Join(items []string, separator string, most int) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return strings.Join(items[:most], separator) + separator + More(len(items)-most)
}

// Count is a number with its noun, which must have a regular plural.
func Count(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// More stands for items that were left out.
func More(count int) string { return fmt.Sprintf("and %d more", count) }

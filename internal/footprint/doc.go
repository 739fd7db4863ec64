// Package footprint keeps a long-lived process from holding memory that only its start needed.
package footprint

package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
)

const (
	// organization tells the replicas' certificates from others in a bundle.
	organization = "noderota graceful-drain"
	// backdating allows for an API server whose clock is behind.
	backdating = time.Hour
)

// issue makes a self-signed certificate that is good for serving these hosts and for nothing else.
func issue(replica string, hosts []string, now time.Time, lifetime time.Duration) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{organization}, CommonName: replica},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, nil
}

func issuedAt(certificate *x509.Certificate) time.Time { return certificate.NotBefore.Add(backdating) }

// replicaOf returns the replica that made the certificate, if one did.
func replicaOf(certificate *x509.Certificate) (string, bool) {
	return certificate.Subject.CommonName, slices.Contains(certificate.Subject.Organization, organization)
}

// hostsOf returns the names under which the API server calls.
func hostsOf(configuration *admissionregistrationv1.ValidatingWebhookConfiguration) []string {
	var hosts []string
	for _, webhook := range configuration.Webhooks {
		if service := webhook.ClientConfig.Service; service != nil {
			hosts = append(hosts, service.Name+"."+service.Namespace+".svc")
		} else if webhook.ClientConfig.URL != nil {
			if address, err := url.Parse(*webhook.ClientConfig.URL); err == nil {
				hosts = append(hosts, address.Hostname())
			}
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func servesAll(certificate *x509.Certificate, hosts []string) bool {
	return !slices.ContainsFunc(hosts, func(host string) bool { return certificate.VerifyHostname(host) != nil })
}

// parseBundle skips what it cannot read, as the API server does.
func parseBundle(bundle []byte) []*x509.Certificate {
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

func encodeBundle(certificates []*x509.Certificate) []byte {
	var bundle []byte
	for _, certificate := range certificates {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return bundle
}

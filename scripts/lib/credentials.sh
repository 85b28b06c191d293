# shellcheck shell=bash
# Keys, certificates and tokens of a throwaway control plane, written to the current folder.

make_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }

make_authority() {
    make_key "$1"
    openssl req -config openssl.cnf -x509 -extensions authority -sha256 -days 365 -subj "/CN=$1" \
        -key "$1.key" -out "$1.crt"
}

make_credentials() {
    local secret user
    cat >openssl.cnf <<END
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[server]
extendedKeyUsage = serverAuth
subjectAltName = IP:127.0.0.1, DNS:localhost
END
    make_authority ca
    make_authority client-ca
    make_key service-accounts
    make_key server
    openssl req -config openssl.cnf -new -subj /CN=kube-apiserver -key server.key |
        openssl x509 -req -extfile openssl.cnf -extensions server -sha256 -days 365 -set_serial 1 \
            -CA ca.crt -CAkey ca.key -out server.crt 2>openssl.log

    secret=$(openssl rand -hex 16)
    {
        echo "system-$(openssl rand -hex 16),system,system,system:masters"
        for user in admin user-{0..63}; do echo "$user-$secret,$user,$user"; done
    } >tokens.csv
}

make_client_certificate() {
    make_key "$1"
    openssl req -config openssl.cnf -new -subj "/CN=$1" -key "$1.key" |
        openssl x509 -req -sha256 -days 365 -set_serial 2 -CA client-ca.crt -CAkey client-ca.key -out "$1.crt" 2>openssl.log
}

token_of() { awk -F, -v user="$1" '$2 == user { print $1 }' tokens.csv; }

# kubeconfig_for USER SERVER
kubeconfig_for() {
    cat <<END
apiVersion: v1
kind: Config
current-context: throwaway
clusters:
- name: throwaway
  cluster:
    server: $2
    certificate-authority-data: $(openssl base64 -A <ca.crt)
users:
- name: $1
  user:
    token: $(token_of "$1")
contexts:
- name: throwaway
  context:
    cluster: throwaway
    user: $1
END
}

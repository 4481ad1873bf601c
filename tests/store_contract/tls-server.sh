#!/usr/bin/env bash
# Makes certificates in the current folder, and runs a PostgreSQL that takes only TLS until its input closes.
# It prints the server's URL. The server's certificate is for `localhost`, and the role `holder` needs its own.
# Each line of input names another certificate to serve, and is printed once that is served.
set -euo pipefail
# shellcheck source=deploy/services.sh
source "$(dirname "$0")/../../deploy/services.sh"

certificate() {
    faketime -f "${age:-+0}" openssl req -x509 -newkey rsa:2048 -nodes -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" "${@:2}" 2>/dev/null
}
certificate authority
certificate stranger
signed=(-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE)
certificate server "${signed[@]}" -addext subjectAltName=DNS:localhost
certificate holder "${signed[@]}"
age=-400d certificate expired -addext subjectAltName=DNS:localhost
certificate heir -CA expired.crt -CAkey expired.key -addext basicConstraints=CA:FALSE

printf '%s\n' '[ca]' 'default_ca = main' '[main]' 'database = index' 'default_md = sha256' 'default_crl_days = 9' \
    'crlnumber = number' >ca.cnf
touch index
echo 01 >number
ca=(openssl ca -config ca.cnf -cert authority.crt -keyfile authority.key)
"${ca[@]}" -gencrl -out empty.crl 2>/dev/null
"${ca[@]}" -revoke server.crt 2>/dev/null
mkdir revoked
"${ca[@]}" -gencrl -out revoked/server.crl 2>/dev/null
openssl rehash revoked

find_postgres
create_postgres
for file in authority.crt {server,expired,heir}.{crt,key}; do
    as_postgres sh -c "umask 077 && cat >data/$file" <"$file"
done
printf '%s\n' "hostssl all holder all cert" "hostssl all postgres all trust" "host all either all trust" \
    "hostnossl all plain all trust" >"$postgres_folder/data/pg_hba.conf"
start_postgres "ssl = on" "ssl_ca_file = 'authority.crt'"
"$postgres_bin/psql" --quiet "$postgres_url" --command "create role holder superuser login" \
    --command "create role either superuser login; create role plain superuser login"
echo "$postgres_url"
while read -r name; do
    "$postgres_bin/psql" --quiet "$postgres_url" --command "alter system set ssl_cert_file = '$name.crt'" \
        --command "alter system set ssl_key_file = '$name.key'" --command "select pg_reload_conf()" >/dev/null
    until [[ $("$postgres_bin/psql" -At "$postgres_url" --command 'show ssl_cert_file') == "$name.crt" ]]; do sleep 0.05; done
    echo "$name"
done

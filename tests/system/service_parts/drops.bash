# Each ordinary way of dropping works with no chmod.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash
install_service
cd /home/uploader

# make_tree NAME UMASK: a member's folder, with two boards and one that fails.
make_tree() {
  member sh -c "umask $2 && mkdir -p $1/week && tee $1/a.tetris >$1/week/b.tetris && echo 2 >$1/bad.tetris" \
    < <(squares 3)
}

# is_done NAME
is_done() {
  await test ! -e "$inbox/$1"
  same "$(member cat "$outbox/$1"/{a,week/b}.tetris.out)" "$(answer_to_squares 3 && answer_to_squares 3)"
  same "$(member cat "$archive/$1"/{a,week/b}.tetris)" "$(squares 3 && squares 3)"
  member test -r "$outbox/$1/bad.tetris.err" -a -r "$spool/failed/$1/bad.tetris"
  member rm -r "$outbox/$1" "$archive/$1"
}

mkdir -p /etc/ssh /run/sshd
useradd --system sshd
ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
member ssh-keygen -q -t ed25519 -N '' -f key
install -m 644 key.pub /etc/ssh/authorized_keys
cat >/etc/ssh/sshd_config <<END
ListenAddress 127.0.0.1
AuthorizedKeysFile /etc/ssh/authorized_keys
Subsystem sftp internal-sftp
$(from_manual guide/shares SFTP text)
END
/usr/sbin/sshd
echo "127.0.0.1 $(</etc/ssh/ssh_host_ed25519_key.pub)" >/etc/ssh/ssh_known_hosts
sftp_does() { member sftp -q -i key -b - uploader@127.0.0.1 <<<"$1" >/dev/null; }

mkdir -p /etc/samba /var/{lib/samba/private,log/samba,cache/samba} /run/samba
cat >/etc/samba/smb.conf <<END
[global]
interfaces = 127.0.0.1
bind interfaces only = yes
load printers = no
$(from_manual guide/shares Samba ini)
END
printf 'test\ntest\n' | smbpasswd -sa uploader >/dev/null
smbd --daemon
samba_does() { member smbclient //127.0.0.1/dropsolve -U uploader%test -c "$1" >/dev/null 2>&1; }
await samba_does ls
await sftp_does ls

by_cp_r() { member cp -r "$1" $inbox/; }
by_cp_a() { member cp -a "$1" $inbox/; }
by_mv() { member mv "$1" $inbox/; }
by_tar() { member tar -c "$1" | member tar -xC $inbox; }
by_unzip() { member zip -qr "$1.zip" "$1" && member unzip -q "$1.zip" -d $inbox; }
by_rsync() { member rsync -a "$1" $inbox/; }
by_sftp() { sftp_does "put -r $1"; }
by_samba() { samba_does "prompt off; recurse on; cd inbox; mput $1"; }
ways=(cp_r cp_a mv tar unzip rsync sftp samba)

for way in "${ways[@]}"; do
  for umask in 022 077; do
    make_tree "$way-$umask" $umask
    "by_$way" "$way-$umask"
  done
done
for way in "${ways[@]}"; do
  is_done "$way-022"
  is_done "$way-077"
  shown "a folder dropped by ${way/_/ -} is answered, archived and removed, under umask 022 and 077"
done

private=$(member mktemp)
squares 5 | member tee "$private" >/dev/null
member mv "$private" $inbox/private.tetris
await test -f $archive/private.tetris
same "$(stat -c '%U %a' $archive/private.tetris)" "uploader 600"
same "$(member cat $outbox/private.tetris.out)" "$(answer_to_squares 5)"
sftp_does "get /outbox/private.tetris.out by-sftp.out"
samba_does "get outbox/private.tetris.out by-samba.out; rm outbox/private.tetris.out"
same "$(cat by-{sftp,samba}.out)" "$(answer_to_squares 5 && answer_to_squares 5)"
shown "a file of mode 600 from mktemp is answered and archived, and its answer can be fetched"

make_tree read-only 022
chmod -R a-w read-only
member cp -r read-only $inbox/
make_tree by-root 022
cp -r by-root $inbox/
is_done read-only
is_done by-root
await is_empty $inbox
prints '^mode +events$' dropsolve status
same "$(dropsolve status --json | jq -c .faults)" "[]"
same "$(journal -p warning | sed '\|/bad.tetris:|d')" ""
shown "so are a read-only folder and one of root's; no drop gave an error or a warning"

mkdir -p slash/contents
squares 1 >slash/contents/a.tetris
status=0
member rsync -a slash/ $inbox/ 2>/dev/null || status=$?
same $status 23
await test ! -e $inbox/contents
rsync -a slash/ $inbox/
same "$(stat -c '%U:%G %a' $inbox)" "root:root 755"
refused member touch $inbox/x
remedy='members cannot drop files: the inbox is now root:root 755.*systemctl restart dropsolve`'
prints "$remedy" member dropsolve status
prints "$remedy" dropsolve status --json
await test -f $archive/contents/a.1.tetris
systemctl restart dropsolve
same "$(stat -c '%U:%G %a' $inbox)" "dropsolve:dropsolve 2770"
refused prints 'environment errors' dropsolve status
answers repaired
shown "rsync -a dir/ inbox/ by root locks members out; status says so, and a restart repairs it"

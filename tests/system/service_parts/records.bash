# `history`, `retry` and the hook, under the service and an instance.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash
install_service
systemctl start dropsolve@sales
useradd --groups dropsolve,dropsolve-sales colleague
usermod -aG dropsolve-sales uploader
echo 'linger = "1s"' >>$configs/sales/config.toml
cd /home/uploader

# try UNIT SPOOL CONFIG [FLAG]
try() {
  local unit=$1 spool=$2 config=$3 flags=("${@:4}") user
  cat >>"$config" <<'END'
on_result = ["sh", "-c", "cat >>~/told; grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status >~/sets"]
END
  add_problem picky <<'END'
#!/bin/sh
test -e ~/mended && cat
END
  systemctl restart "$unit"

  for user in uploader root; do
    member sh -c "umask 077 && mkdir -p batch/week && echo $user >batch/week/$user.picky"
  done
  member mv batch "$spool/inbox/"
  await test ! -e "$spool/inbox/batch"
  for user in uploader root; do
    await prints "moved to $spool/failed/batch/week/$user" member dropsolve history --failed "${flags[@]}"
  done
  refused stranger dropsolve history "${flags[@]}"
  # In the folder of a service, the commands are about that service.
  prints uploader.picky member env -C "$spool" dropsolve retry --dry-run

  touch "$spool/home/mended"
  prints '^nothing to retry' as colleague dropsolve retry "${flags[@]}"
  for user in uploader root; do
    (umask 077 && prints '^moved 1 of 1' as $user dropsolve retry "$user.picky" "${flags[@]}")
    await test ! -e "$spool/inbox/batch"
    same "$(member cat "$spool"/{outbox/batch/week/$user.picky.out,archive/batch/week/$user.picky})" "$user"$'\n'"$user"
  done
  shown "$unit: a member reads the history; files of mode 600 from a pruned folder are retried by their owner and root, and by no other member"

  await prints '^2$' grep -c '"outcome":"solved"' "$spool/home/told"
  await prints '^4$' grep -c '\s0\{16\}$' "$spool/home/sets"
  shown "$unit: the hook is told, and has no capability"
}

try dropsolve $spool $config
try dropsolve@sales $spools/sales $configs/sales/config.toml --instance sales

# Installing in a chroot and by hand, and moving the folders.
# shellcheck shell=bash source=tests/system/service_parts/box.bash
source /srv/box.bash

mkdir /image
unshare --mount bash -ec '
  mount --rbind / /image
  umount --lazy /image/{proc,sys,run}
  chroot /image sh -ec "test ! -e /proc/self -a ! -e /run/systemd && dpkg --install /srv/dropsolve.deb"
' >/srv/dpkg.log 2>&1 || fail "$(</srv/dpkg.log)"
same "$(dpkg-query -Wf '${Status}' dropsolve)" "install ok installed"
refused pgrep -x dropsolve
usermod -aG dropsolve uploader
systemctl daemon-reload
systemctl start multi-user.target
await systemctl is-active dropsolve
answers from-image
shown "it installs in a chroot with no /proc and no systemd, and starts with multi-user.target"

cp /usr/bin/dropsolve /srv/binary
package purge dropsolve
rm -r $spool
install -D /srv/binary /srv/source/target/release/dropsolve
from_manual guide/service Installing sh 3 >/srv/steps
env -C /srv/source bash -e /srv/steps 2>/srv/steps.log || fail "$(</srv/steps.log)"
answers by-hand
systemctl start dropsolve@by-hand
prints '^running' dropsolve status --instance by-hand
shown "the manual's steps for other distributions give the service and its instances"

from_manual guide/service 'Moving the folders' sh >/srv/steps
bash -e /srv/steps 2>/srv/steps.log || fail "$(</srv/steps.log)"
answers moved
test -f /srv/dropsolve/outbox/moved.tetris.out
shown "the manual's steps move the folders"

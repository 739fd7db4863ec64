#!/bin/bash
# push.sh NAME:TAG FOLDER: builds the folder's Dockerfile, and imports it into the guest as registry.test/NAME:TAG.
. "$(dirname "$0")/lib.sh"
image=$1 archive=$WORK/image.tar

build() { buildah --root "$WORK/buildah" --runroot "$WORK/buildah-run" --storage-driver vfs "$@" &>>"$LOGS/images.log"; }

rm -f "$archive"
build build --isolation chroot --pull-never --tag "localhost/$image" "$2"
build push "localhost/$image" "docker-archive:$archive:registry.test/$image"
"$VM/guest.sh" 'ctr -n k8s.io images import -' <"$archive" >>"$LOGS/images.log"

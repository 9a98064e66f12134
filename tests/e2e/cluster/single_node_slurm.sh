#!/usr/bin/env bash
# Starts a Slurm of one node in the current folder, and runs the command. It has no authentication,
# and leaves its daemons running, so it belongs in namespaces of its own.
set -euo pipefail

# With 127.0.0.1 alone, getaddrinfo takes the host for one without IPv4.
ip address add 127.0.0.2/8 dev lo

export SLURM_CONF=$PWD/slurm.conf
mkdir -p slurm/state slurm/spool
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
SlurmdParameters=config_overrides
AuthType=auth/none
CredType=cred/none
SlurmUser=root
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
StateSaveLocation=$PWD/slurm/state
SlurmdSpoolDir=$PWD/slurm/spool
SlurmctldPidFile=$PWD/slurm/controller.pid
SlurmdPidFile=$PWD/slurm/node.pid
SlurmctldLogFile=$PWD/slurm/controller.log
SlurmdLogFile=$PWD/slurm/node.log
END
/usr/sbin/slurmctld
/usr/sbin/slurmd
for _ in {1..100}; do
  [[ $(sinfo --noheader --format %T) != idle ]] || break
  sleep 0.2
done
"$@"

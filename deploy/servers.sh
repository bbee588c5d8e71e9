#!/usr/bin/env bash
# One Apache Kafka node (KRaft) and one Redis, on loopback, without Docker.
#
#   deploy/servers.sh install             fetch Kafka's jars; check for Java and Redis
#   deploy/servers.sh start [kafka|redis] start, and wait until they answer
#   deploy/servers.sh stop  [kafka|redis] stop, keeping their data
#   deploy/servers.sh status
#
# SERVERS_DIR (.servers) holds data and logs. KAFKA_PORT (9092), KAFKA_CONTROLLER_PORT (9093)
# and REDIS_PORT (6379) choose the ports. KAFKA_EXTRA and REDIS_EXTRA hold more lines for each
# server's configuration.
set -euo pipefail

deploy=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
dir=$(realpath -m "${SERVERS_DIR:-$deploy/../.servers}")
jars=${XDG_CACHE_HOME:-$HOME/.cache}/ttt/kafka-$(cksum <"$deploy/kafka.pom.xml" | cut -d' ' -f1)
kafka_port=${KAFKA_PORT:-9092}
controller_port=${KAFKA_CONTROLLER_PORT:-9093}
redis_port=${REDIS_PORT:-6379}

fail() { echo "servers.sh: $*" >&2; exit 1; }
listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# A pid file can outlive a reboot, so the process must also name our folder.
running() {
    [[ -f $dir/$1.pid ]] && ps -ww -o args= -p "$(<"$dir/$1.pid")" | grep -qF "$dir"
}

need() { # PROGRAM DEBIAN_PACKAGE
    command -v "$1" >/dev/null && return
    [[ $EUID == 0 ]] && command -v apt-get >/dev/null ||
        fail "$1 is missing: install it (on Debian: sudo apt-get install $2)"
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >/dev/null
}

install_redis() { need ps procps; need redis-server redis-server; }

install_kafka() {
    need ps procps
    need java default-jre-headless
    [[ -d $jars ]] && return
    need mvn maven
    echo "Fetching Apache Kafka from Maven Central"
    mvn -q -B -f "$deploy/kafka.pom.xml" dependency:copy-dependencies -DoutputDirectory="$jars.part"
    mv "$jars.part" "$jars"
}

launch() { # NAME PORT READY_LINE COMMAND...
    local name=$1 port=$2 ready=$3
    shift 3
    listening "$port" && fail "port $port is taken: stop what uses it, or set ${name^^}_PORT"
    : >"$dir/$name.log"
    nohup "$@" >>"$dir/$name.log" 2>&1 </dev/null &
    echo $! >"$dir/$name.pid"
    for _ in {1..1200}; do
        grep -q "$ready" "$dir/$name.log" && { echo "$name is up on 127.0.0.1:$port"; return; }
        kill -0 $! 2>/dev/null || break
        sleep 0.1
    done
    fail "$name did not start: see $dir/$name.log"
}

start_redis() {
    mkdir -p "$dir/redis"
    echo "${REDIS_EXTRA:-}" >"$dir/redis.conf"
    launch redis "$redis_port" "Ready to accept connections" \
        redis-server "$dir/redis.conf" --bind 127.0.0.1 --port "$redis_port" --dir "$dir/redis" \
        --appendonly yes --save "" --maxmemory-policy noeviction --set-proc-title no
}

start_kafka() {
    local config=$dir/kafka.properties
    # A small broker loses more to the optimising compiler's work than it gains.
    local java=(java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
        -Djava.net.preferIPv4Stack=true -cp "$jars/*")
    cat >"$config" <<EOF
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$kafka_port,CONTROLLER://127.0.0.1:$controller_port
advertised.listeners=PLAINTEXT://127.0.0.1:$kafka_port
log.dirs=$dir/kafka
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
${KAFKA_EXTRA:-}
EOF
    if [[ ! -f $dir/kafka/meta.properties ]]; then
        "${java[@]}" kafka.tools.StorageTool format --config "$config" \
            --cluster-id="$("${java[@]}" kafka.tools.StorageTool random-uuid 2>/dev/null)" \
            >"$dir/kafka.log" 2>&1 || fail "kafka could not format its folder: see $dir/kafka.log"
    fi
    launch kafka "$kafka_port" "Kafka Server started" "${java[@]}" kafka.Kafka "$config"
}

stop() {
    if running "$1"; then
        kill "$(<"$dir/$1.pid")"
        for _ in {1..600}; do running "$1" && sleep 0.1 || break; done
        running "$1" && fail "$1 is still stopping: see $dir/$1.log"
    fi
    rm -f "$dir/$1.pid"
    echo "$1 is stopped"
}

usage="usage: servers.sh install|start|stop|status [kafka|redis]"
for name in ${2:-redis kafka}; do
    [[ $name == kafka || $name == redis ]] || fail "$usage"
    case ${1:-} in
    install) "install_$name" ;;
    start)
        mkdir -p "$dir"
        "install_$name"
        if running "$name"; then echo "$name is already up"; else "start_$name"; fi
        ;;
    stop) stop "$name" ;;
    status) running "$name" && echo "$name is up" || echo "$name is stopped" ;;
    *) fail "$usage" ;;
    esac
done

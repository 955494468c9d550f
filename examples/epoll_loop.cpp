// One thread waits in epoll for a socket and a queue together. It hands the numbers that come from
// the socket to a worker, and sends back the squares that come from the queue.

#include <array>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <system_error>
#include <thread>
#include <utility>

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sluice/channel.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/pollable.hpp>

namespace {

using Numbers = sluice::FifoQueue<long>;

/// The peer has at most this many questions open, so the loop never waits for room.
constexpr int kWindow = 8;

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

void send_number(int socket, long number) {
  checked(send(socket, &number, sizeof number, MSG_NOSIGNAL), "send");
}
/// False at the end.
bool receive_number(int socket, long& number) {
  return checked(recv(socket, &number, sizeof number, 0), "recv") != 0;
}

void watch(int poller, int fd) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
  checked(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

void square_all(const sluice::Receiver<Numbers>& jobs, const sluice::Sender<Numbers>& results) {
  for (const long number : jobs) {
    if (results.push(number * number) != sluice::Status::ok) return;
  }
}

/// The peer's end closes the jobs, which ends the worker, which closes the results.
void run_loop(int socket) {
  std::jthread worker;  // First, so that it is joined after the channels' ends have gone.
  auto [jobs, worker_jobs] = sluice::make_channel<Numbers>(kWindow);
  auto [worker_results, results] = sluice::make_channel<Numbers>(kWindow);
  worker = std::jthread(square_all, std::move(worker_jobs), std::move(worker_results));

  sluice::Pollable source(results);
  const int poller = checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
  watch(poller, socket);
  watch(poller, source.fd());

  for (bool ended = false; !ended;) {
    epoll_event event{};
    const int ready = epoll_wait(poller, &event, 1, -1);
    if (ready < 0 && errno == EINTR) continue;
    checked(ready, "epoll_wait");

    if (event.data.fd == source.fd()) {
      const sluice::Result<long> square = source.try_pop();
      if (square) send_number(socket, *square);
      ended = !square && square.status() != sluice::Status::empty;
    } else if (long number = 0; receive_number(socket, number)) {
      ended = jobs.push(number) != sluice::Status::ok;
    } else {
      checked(epoll_ctl(poller, EPOLL_CTL_DEL, socket, nullptr), "epoll_ctl");
      jobs.reset();
    }
  }
  close(poller);
}

/// Asks for the squares of 1 to `count`, and adds them up.
long run_peer(int socket, long count) {
  long sum = 0;
  long square = 0;
  for (long number = 1; number <= count; ++number) {
    if (number > kWindow && receive_number(socket, square)) sum += square;
    send_number(socket, number);
  }
  checked(shutdown(socket, SHUT_WR), "shutdown");
  while (receive_number(socket, square)) sum += square;
  return sum;
}

}  // namespace

int main() {
  std::array<int, 2> sockets{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()), "socketpair");

  constexpr long kCount = 1000;
  long sum = 0;
  std::jthread peer([&] { sum = run_peer(sockets[1], kCount); });
  run_loop(sockets[0]);
  close(sockets[0]);
  peer.join();
  close(sockets[1]);

  std::cout << "the squares of 1 to " << kCount << " add up to " << sum << '\n';
  return sum == kCount * (kCount + 1) * (2 * kCount + 1) / 6 ? EXIT_SUCCESS : EXIT_FAILURE;
}
